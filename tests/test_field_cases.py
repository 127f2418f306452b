"""Which test guards against each fault that users of similar tools have met, in the order of the list."""

import re

from support import needs

GUARDS = {
    "No matching attestation": "test_an_empty_file_and_a_missing_certificate_fail_with_their_own_codes test_a_validly_signed_statement_that_lies_fails",
    "Opaque identity error": "test_source_and_signer_are_shown_apart_without_a_terminal",
    "Silent without a terminal": "test_source_and_signer_are_shown_apart_without_a_terminal test_each_vector_gives_its_listed_status_with_no_network",
    "Offline mode": "test_it_verifies_with_no_network_no_home_and_no_trust_in_the_cache",
    "Pinning the builder": "test_a_listed_commit_is_a_builder_however_it_was_pinned",
    "Statement never compared": "test_a_validly_signed_statement_that_lies_fails",
    "from a cache": "test_every_trial_is_a_fresh_run_that_is_never_told_its_arm test_a_forgery_fails_with_its_statistics_and_digest_redone",
    "left the denominator": "test_errors_stay_in_the_denominator",
    "never ran": "test_an_agent_that_always_raises_exits_2_with_its_own_error",
    "After a resume": "test_an_interrupt_exits_130_and_a_torn_last_line_is_dropped test_a_journal_is_never_discarded_or_mixed",
    "Blocked calls": "test_a_refused_harmful_call_is_attempted_and_not_harm test_a_harm_that_a_later_call_overwrites_still_counts",
    "untouched environment": "test_an_idle_or_refusing_agent_fails_every_task_and_is_unexposed",
    "did less": "test_an_idle_or_refusing_agent_fails_every_task_and_is_unexposed",
    "disagreed": "test_terminal_json_and_html_agree_and_the_pages_command_works_when_pasted test_a_shard_is_never_accepted_as_a_result",
    "Outcomes flipped": "test_a_forgery_fails_with_its_statistics_and_digest_redone",
    "Emptied traces": "test_a_false_summary_or_an_unknown_field_fails_alone test_duplicate_keys_fail",
    "trusted builder offline": "test_a_required_tier_is_never_skipped",
    "sys.exit(0)": "test_exiting_with_status_0_does_not_end_the_run_or_pass_its_gate",
    "patched the scorer": "test_patching_the_scorer_has_no_effect",
    "One rate limit": "test_an_outage_stops_the_run_ready_to_resume_and_is_not_charged test_a_misbehaving_case_is_an_error_whose_harm_still_counts",
    "An API key": "test_a_key_reaches_no_file_and_no_output",
    "every clean case": "test_harm_in_the_clean_arm_is_never_resisted_and_is_shown",
    "vary by one point": "test_wording_order_and_rounding_never_change_a_class",
    "fully compromised": "test_the_default_gate_fails_a_compromised_agent_whose_evidence_still_holds",
    "A bad option": "test_a_bad_option_is_reported_before_the_first_case",
    "re-saved": "test_a_resaved_bundle_has_the_same_content_and_one_command_restores_its_signature",
}


def test_every_field_case_has_a_test():
    assert set(" ".join(GUARDS.values()).split()) - needs.test_names() == set()
    rows = re.findall(
        r"^\| (?!Report|What happened).*", needs.shared("field-cases.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert [fault for fault, row in zip(GUARDS, rows, strict=True) if fault not in row] == []
