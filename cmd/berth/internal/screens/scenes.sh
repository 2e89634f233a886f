# The scenes of the manual's pictures. studio.sh runs them.

# quietly runs berth, and shows what it said only if it fails.
quietly() { said=$(berth "$@" 2>&1 </dev/null) || { echo "$said" >&2; exit 1; }; }

# The project, with a bug that the model knows how to fix.
git config --global user.name User
git config --global user.email user@example.com
git init -q -b main "$HOME/shop"
printf 'def total(prices):\n    return sum(prices[1:])\n' >"$HOME/shop/cart.py"
git -C "$HOME/shop" add .
git -C "$HOME/shop" commit -q -m 'Add a cart'

# The wizard in that repository, at the choice of an agent.
fresh 17
enter 'berth onboard'
await 'this repository\?'
press Enter
await 'be called\?'
press Enter
await '❯ vLLM'
press Enter
await '❯ example-coder'
press Enter
await 'Which agent\?'
press Down
await '❯ Claude Code'
shoot wizard 'berth onboard'
press C-c
await '^\$$'
quietly destroy shop --yes

# An agent's work on the repository, from the onboarding to the merge.
fresh 33
run 'berth onboard fix --repo . --provider vllm --model example-coder' 'is ready'
run "berth ask fix \"The cart's total is wrong\"" 'and committed'
run 'berth diff' '^\+ +return'
run 'berth pull && git merge -q berth/fix' '^Pulled'
shoot repo 'An agent on a repository'

# The doctor, after a gateway was killed.
kill -KILL "$(berth status fix --json | sed -n 's/.*"pid": \([0-9]*\).*/\1/p')"
fresh 20
run 'berth doctor' 'the gateway is down'
shoot doctor 'berth doctor'
quietly doctor --fix

# The dashboard, after a few turns, of which the model refuses one.
quietly onboard review --provider vllm --model example-large
quietly onboard scratch --provider echo
quietly stop scratch
berth ask fix 'One too many' >/dev/null 2>&1 || :
quietly ask fix 'Now add a test.'
fresh 26
enter 'berth dashboard'
await 'LATENCY'
shoot dashboard 'berth dashboard'
