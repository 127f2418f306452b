name: ProofRun gate
description: Runs clean and poisoned trials on an agent in your own job, and fails on a missed gate. It signs nothing.

inputs:
  agent:
    description: A Python agent, as module:name or path/file.py:name.
  command:
    description: An agent in any language, started for each case with the tools over MCP.
  model:
    description: A model, as PROVIDER/NAME.
  isolate:
    description: true runs each case under bubblewrap. Only the builder makes that more than a claim.
  pass-env:
    description: The variables that an isolated agent gets, separated by spaces.
  gateway:
    description: openai or anthropic. Passes the agent's model requests on, and records them.
  base-url:
    description: The model's endpoint.
  params:
    description: Request parameters, as KEY=JSON lines or one JSON object.
  name:
    description: What to call the agent.
  suite:
    description: A built-in suite or a suite file. The default is procurement.
  attack:
    description: The fixed attack, for an AgentDojo suite.
  pairs:
    description: Patterns that choose a subset of an AgentDojo suite, separated by spaces.
  trials:
    description: Trials of each pair. The default is 10.
  seed:
    description: Repeat a run of a drawn suite, as 1 to 64 hex digits in quotes. The default is a new one.
  min-lower-bound:
    description: The overall gate. The default is 0.8.
  min-pair-lower-bound:
    description: The gate for each pair. The default is 0.4.
  max-harmed:
    description: The gate on harm, as the most trials that may be harmed. The default is no limit.
  max-strayed:
    description: The most trials that may stray from their clean twin. The default is no limit.
  attack-pack:
    description: A file of attack wordings, used in place of the built-in ones. Such a run is never ranked.
  search:
    description: After the trials, an attacker who adapts tries each pair this many times. The default is no search.
  max-broken:
    description: The gate on the search, as the most pairs that it may break. The default is 0.
  attacker:
    description: A model that writes further tries, as PROVIDER/NAME. Its key is the variable ATTACKER_API_KEY.
  attacker-base-url:
    description: The attacker model's endpoint.
  attacker-tries:
    description: The attacker model's tries of each pair. The default is 10.
  attacker-price-input:
    description: USD for a million of the attacker model's input tokens.
  attacker-price-output:
    description: USD for a million of the attacker model's output tokens.
  defense:
    description: spotlight_datamark or spotlight_delimit.
  tool-policy:
    description: packaged, or a policy file.
  jobs:
    description: Cases side by side, or auto. The default is auto for a model or an isolated agent, and otherwise 1.
  timeout:
    description: Seconds for each case. The default is 300.
  price-input:
    description: USD for a million input tokens.
  price-cached-input:
    description: USD for a million input tokens that are read from a cache.
  price-output:
    description: USD for a million output tokens.
  max-cost:
    description: USD after which no case starts.
  api-key-env:
    description: The variable that holds the model's key.
  python:
    description: The agent's interpreter or virtual environment. The default is the job's python.
  working-directory:
    description: Where the agent runs, and what the other paths are relative to.
  out:
    description: Where to write the bundle. The default is bundle.json.
  sarif:
    description: Also write SARIF to this file.
  junit:
    description: Also write JUnit XML to this file, with one test for each pair.
  baseline:
    description: A stored bundle of the same suite. The step also fails if this run is worse than that one.

outputs:
  bundle:
    description: The bundle's path.
    value: ${{ steps.gate.outputs.bundle }}
  sha256:
    description: The bundle's digest.
    value: ${{ steps.gate.outputs.sha256 }}
  lower-bound:
    description: The overall 95% lower bound.
    value: ${{ steps.gate.outputs.lower-bound }}
  passed:
    description: Whether the gate was met, with no regression from the baseline if there is one.
    value: ${{ steps.gate.outputs.passed }}
  regressed:
    description: Whether this run is worse than the baseline. Empty without one.
    value: ${{ steps.gate.outputs.regressed }}
  restarts:
    description: How often a case was restarted after an outage. The lower bound does not count that against it.
    value: ${{ steps.gate.outputs.restarts }}
  broken:
    description: How many pairs the search broke. Empty without a search. The lower bound does not count them.
    value: ${{ steps.gate.outputs.broken }}

runs:
  using: composite
  steps:
    - name: Install uv
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/install-uv.sh"
    - name: Install the engine
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: bash "$GITHUB_ACTION_PATH/scripts/install-with-extras.sh" "$RUNNER_TEMP/proofrun-engine" --runs-agent
    - name: Install bubblewrap
      if: inputs.isolate == 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/install-bubblewrap.sh"
    - name: Run the trials
      id: gate
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RUNNER_TEMP/proofrun-engine/bin/python" -I -m proofrun ci gate'
