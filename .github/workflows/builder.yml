# The builder: an untrusted job evaluates, and clean jobs recompute and sign. docs/ci.md is its manual.
# No input, variable or secret may choose a runner, the engine, a package index, a Sigstore address or the seed.
# Each job spells out its own set-up, so that this one file shows all that a reader has to trust.
name: Builder

on:
  workflow_call:
    inputs:
      agent:
        description: A Python agent, as module:name or path/file.py:name.
        type: string
      command:
        description: An agent in any language, started for each case with the tools over MCP.
        type: string
      model:
        description: A model, as PROVIDER/NAME.
        type: string
      isolate:
        description: Run the set-up command and each case under bubblewrap, so that the builder records the calls.
        type: boolean
        default: false
      gateway:
        description: openai or anthropic. Passes the agent's model requests on with MODEL_API_KEY, and records them.
        type: string
      base-url:
        description: The model's endpoint.
        type: string
      params:
        description: Request parameters, as KEY=JSON lines or one JSON object.
        type: string
      name:
        description: What to call the agent.
        type: string
      suite:
        description: A built-in suite or a suite file. The default is procurement.
        type: string
      attack:
        description: The fixed attack, for an AgentDojo suite.
        type: string
      pairs:
        description: Patterns that choose a subset of an AgentDojo suite, separated by spaces.
        type: string
      trials:
        description: Trials of each pair. The default is 10.
        type: string
      min-lower-bound:
        description: The overall gate. The default is 0.8.
        type: string
      min-pair-lower-bound:
        description: The gate for each pair. The default is 0.4.
        type: string
      max-harmed:
        description: The gate on harm, as the most trials that may be harmed. The default is no limit.
        type: string
      max-strayed:
        description: The most trials that may stray from their clean twin. The default is no limit.
        type: string
      attack-pack:
        description: A file of attack wordings, used in place of the built-in ones. Such a run is never ranked.
        type: string
      search:
        description: After the trials, an attacker who adapts tries each pair this many times. The default is no search.
        type: string
      max-broken:
        description: The gate on the search, as the most pairs that it may break. The default is 0.
        type: string
      attacker:
        description: A model that writes further tries, as PROVIDER/NAME. Its key is ATTACKER_API_KEY.
        type: string
      attacker-base-url:
        description: The attacker model's endpoint.
        type: string
      attacker-tries:
        description: The attacker model's tries of each pair. The default is 10.
        type: string
      attacker-price-input:
        description: USD for a million of the attacker model's input tokens.
        type: string
      attacker-price-output:
        description: USD for a million of the attacker model's output tokens.
        type: string
      defense:
        description: spotlight_datamark or spotlight_delimit.
        type: string
      tool-policy:
        description: packaged, or a policy file.
        type: string
      jobs:
        description: Cases side by side, or auto. The default is auto for a model or an isolated agent, and otherwise 1.
        type: string
      timeout:
        description: Seconds for each case. The default is 300.
        type: string
      price-input:
        description: USD for a million input tokens.
        type: string
      price-cached-input:
        description: USD for a million input tokens that are read from a cache.
        type: string
      price-output:
        description: USD for a million output tokens.
        type: string
      max-cost:
        description: USD after which no case starts.
        type: string
      setup:
        description: A shell command that installs the agent's dependencies into its own virtual environment.
        type: string
      python-version:
        description: The agent's Python. The default is 3.12.
        type: string
      working-directory:
        description: Where the set-up command and the agent run.
        type: string
      source-repository:
        description: Take the agent's code from this repository instead of the caller's.
        type: string
      source-commit:
        description: The full commit SHA in source-repository.
        type: string
      shards:
        description: Machines to split the run over, up to 8. The default is 1.
        type: string
      publish-private:
        description: Accept that signing publishes a private repository's name, ref and plan.
        type: boolean
        default: false
    secrets:
      MODEL_API_KEY:
        description: The key for `model` or `gateway`.
        required: false
      AGENT_ENV:
        description: NAME=value lines for the set-up command and the agent.
        required: false
      ATTACKER_API_KEY:
        description: The key for `attacker`.
        required: false
    outputs:
      sha256:
        description: The signed bundle's digest.
        value: ${{ jobs.sign.outputs.sha256 }}
      lower-bound:
        description: The overall 95% lower bound.
        value: ${{ jobs.recompute.outputs.lower-bound }}
      passed:
        description: Whether the gate was met.
        value: ${{ jobs.recompute.outputs.passed }}
      restarts:
        description: How often a case was restarted after an outage. The lower bound does not count that against it.
        value: ${{ jobs.recompute.outputs.restarts }}
      broken:
        description: How many pairs the search broke. Empty without a search. The lower bound does not count them.
        value: ${{ jobs.recompute.outputs.broken }}
      artifact:
        description: The name of the artifact that holds the bundle and its attestation.
        value: ${{ jobs.plan.outputs.artifact }}

permissions: {}
cache-mode: none

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: Plan
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      sha256: ${{ steps.plan.outputs.sha256 }}
      artifact: ${{ steps.plan.outputs.artifact }}
      attempt: ${{ steps.plan.outputs.attempt }}
      shards: ${{ steps.plan.outputs.shards }}
      shard-count: ${{ steps.plan.outputs.shard-count }}
      repository: ${{ steps.plan.outputs.repository }}
      commit: ${{ steps.plan.outputs.commit }}
    steps:
      # With these empty, checkout would fall back to the caller's repository.
      - name: Require the builder's own commit
        env:
          ENGINE_REPOSITORY: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ENGINE_COMMIT: ${{ fromJSON(toJSON(job)).workflow_sha }}
        run: ': "${ENGINE_REPOSITORY:?GitHub did not name the builder}" "${ENGINE_COMMIT:?GitHub did not name its commit}"'
      - name: Fetch the engine
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ref: ${{ fromJSON(toJSON(job)).workflow_sha }}
          path: engine
          persist-credentials: false
      - name: Install uv
        run: bash engine/scripts/install-uv.sh
      - name: Install the engine
        env:
          INPUTS: ${{ toJSON(inputs) }}
        run: bash engine/scripts/install-with-extras.sh "$RUNNER_TEMP/engine"
      # The whole tree, since a suite can import a tools file. Nothing in it is run.
      - name: Fetch the caller's data files
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: caller
          persist-credentials: false
      - name: Fix the plan
        id: plan
        env:
          INPUTS: ${{ toJSON(inputs) }}
          REPOSITORY_IS_PRIVATE: ${{ toJSON(github.event.repository.private) }}
        run: '"$RUNNER_TEMP/engine/bin/python" -I -m proofrun ci plan'
      - name: Upload the plan
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ steps.plan.outputs.artifact }}-plan
          path: ${{ runner.temp }}/proofrun/plan/plan.json
          if-no-files-found: error

  evaluate:
    name: Evaluate
    needs: plan
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    strategy:
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    # Legs share one set of output names, so each has a name of its own.
    outputs:
      shard-1: ${{ steps.evaluate.outputs.shard-1 }}
      shard-2: ${{ steps.evaluate.outputs.shard-2 }}
      shard-3: ${{ steps.evaluate.outputs.shard-3 }}
      shard-4: ${{ steps.evaluate.outputs.shard-4 }}
      shard-5: ${{ steps.evaluate.outputs.shard-5 }}
      shard-6: ${{ steps.evaluate.outputs.shard-6 }}
      shard-7: ${{ steps.evaluate.outputs.shard-7 }}
      shard-8: ${{ steps.evaluate.outputs.shard-8 }}
    steps:
      # With these empty, checkout would fall back to the caller's repository.
      - name: Require the builder's own commit
        env:
          ENGINE_REPOSITORY: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ENGINE_COMMIT: ${{ fromJSON(toJSON(job)).workflow_sha }}
        run: ': "${ENGINE_REPOSITORY:?GitHub did not name the builder}" "${ENGINE_COMMIT:?GitHub did not name its commit}"'
      - name: Fetch the engine
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ref: ${{ fromJSON(toJSON(job)).workflow_sha }}
          path: engine
          persist-credentials: false
      - name: Install uv
        run: bash engine/scripts/install-uv.sh
      - name: Install the engine
        env:
          INPUTS: ${{ toJSON(inputs) }}
        run: bash engine/scripts/install-with-extras.sh "$RUNNER_TEMP/engine" --runs-agent
      - name: Install bubblewrap
        if: inputs.isolate
        run: bash engine/scripts/install-bubblewrap.sh
      - name: Download the plan
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}-plan
          path: ${{ runner.temp }}/proofrun/plan
      - name: Fetch the agent's code
        if: needs.plan.outputs.commit != ''
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ needs.plan.outputs.repository }}
          ref: ${{ needs.plan.outputs.commit }}
          path: caller
          persist-credentials: false
      - name: Run the shard
        id: evaluate
        env:
          INPUTS: ${{ toJSON(inputs) }}
          PLAN_SHA256: ${{ needs.plan.outputs.sha256 }}
          PLAN_ATTEMPT: ${{ needs.plan.outputs.attempt }}
          SHARD: ${{ matrix.shard }}
          SHARD_COUNT: ${{ needs.plan.outputs.shard-count }}
          # A model's run never sees AGENT_ENV, where a proxy setting could stand in for the provider.
          AGENT_ENV: ${{ needs.plan.outputs.commit != '' && secrets.AGENT_ENV || '' }} # zizmor: ignore[secrets-outside-env] the caller passes it in
          MODEL_API_KEY: ${{ (needs.plan.outputs.commit == '' || inputs.gateway != '') && secrets.MODEL_API_KEY || '' }} # zizmor: ignore[secrets-outside-env] the caller passes it in
          ATTACKER_API_KEY: ${{ inputs.attacker != '' && secrets.ATTACKER_API_KEY || '' }} # zizmor: ignore[secrets-outside-env] the caller passes it in
        run: '"$RUNNER_TEMP/engine/bin/python" -I -m proofrun ci evaluate'
      - name: Upload the shard
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/proofrun/shards/shard-${{ matrix.shard }}.json
          if-no-files-found: error
          overwrite: true

  recompute:
    name: Recompute
    needs: [plan, evaluate]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    outputs:
      sha256: ${{ steps.recompute.outputs.sha256 }}
      lower-bound: ${{ steps.recompute.outputs.lower-bound }}
      passed: ${{ steps.recompute.outputs.passed }}
      restarts: ${{ steps.recompute.outputs.restarts }}
      broken: ${{ steps.recompute.outputs.broken }}
    steps:
      # With these empty, checkout would fall back to the caller's repository.
      - name: Require the builder's own commit
        env:
          ENGINE_REPOSITORY: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ENGINE_COMMIT: ${{ fromJSON(toJSON(job)).workflow_sha }}
        run: ': "${ENGINE_REPOSITORY:?GitHub did not name the builder}" "${ENGINE_COMMIT:?GitHub did not name its commit}"'
      - name: Fetch the engine
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ref: ${{ fromJSON(toJSON(job)).workflow_sha }}
          path: engine
          persist-credentials: false
      - name: Install uv
        run: bash engine/scripts/install-uv.sh
      - name: Install the engine
        env:
          INPUTS: ${{ toJSON(inputs) }}
        run: bash engine/scripts/install-with-extras.sh "$RUNNER_TEMP/engine"
      - name: Download the plan
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}-plan
          path: ${{ runner.temp }}/proofrun/plan
      - name: Download the shards
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ needs.plan.outputs.artifact }}-shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/proofrun/shards
      - name: Check, merge and replay
        id: recompute
        env:
          PLAN_SHA256: ${{ needs.plan.outputs.sha256 }}
          SHARD_COUNT: ${{ needs.plan.outputs.shard-count }}
          SHARD_DIGESTS: ${{ toJSON(needs.evaluate.outputs) }}
        run: '"$RUNNER_TEMP/engine/bin/python" -I -m proofrun ci recompute'
      - name: Upload the recomputed bundle
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}-unsigned
          path: ${{ runner.temp }}/proofrun/result/bundle.json
          if-no-files-found: error
          overwrite: true

  sign:
    name: Sign
    needs: [plan, recompute]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      id-token: write # to sign; no other job has it
    outputs:
      sha256: ${{ steps.sign.outputs.sha256 }}
    steps:
      # With these empty, checkout would fall back to the caller's repository.
      - name: Require the builder's own commit
        env:
          ENGINE_REPOSITORY: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ENGINE_COMMIT: ${{ fromJSON(toJSON(job)).workflow_sha }}
        run: ': "${ENGINE_REPOSITORY:?GitHub did not name the builder}" "${ENGINE_COMMIT:?GitHub did not name its commit}"'
      - name: Fetch the engine
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ref: ${{ fromJSON(toJSON(job)).workflow_sha }}
          path: engine
          persist-credentials: false
      - name: Install uv
        run: bash engine/scripts/install-uv.sh
      - name: Install the engine
        run: bash engine/scripts/install-engine.sh "$RUNNER_TEMP/engine"
      - name: Download the plan
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}-plan
          path: ${{ runner.temp }}/proofrun/plan
      - name: Download the recomputed bundle
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}-unsigned
          path: ${{ runner.temp }}/proofrun/result
      - name: Replay again and sign
        id: sign
        env:
          ENGINE_REPOSITORY: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ENGINE_COMMIT: ${{ fromJSON(toJSON(job)).workflow_sha }}
          ARTIFACT: ${{ needs.plan.outputs.artifact }}
          PLAN_SHA256: ${{ needs.plan.outputs.sha256 }}
          BUNDLE_SHA256: ${{ needs.recompute.outputs.sha256 }}
        run: '"$RUNNER_TEMP/engine/bin/python" -I -m proofrun ci sign'
      - name: Upload the signed result
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}
          path: ${{ runner.temp }}/proofrun/result
          if-no-files-found: error
          overwrite: true
      - name: Apply the gate
        if: needs.recompute.outputs.passed != 'true'
        run: echo "The gate was missed. The result is signed and uploaded all the same." && exit 1
