# Settings for `berth onboard NAME --config FILE`. Keys and tokens are read from where they are named.
version: 1
provider: echo
runtime: bwrap
agent: basic@1
env:
  - GREETING=hello
workdir: /workspace/app
turn-timeout: 5m0s
