package harness

import (
	"path/filepath"
	"testing"

	"berth/onboard/testbed"
)

// A WizardStep is a screen, known by its prompt, and the keys that answer it.
type WizardStep struct{ Prompt, Keys string }

// These are the prompts of the wizard, and the escape sequences that its tests send and look for.
const (
	AskName     = "What should the sandbox be called?"
	AskResume   = "An onboarding is unfinished."
	AskProvider = "Where does the model come from?"
	AskEndpoint = "What is the endpoint's URL?"
	AskSource   = "Which key should it use?"
	AskKey      = "Paste the key for"
	AskModel    = "Which model?"
	AskAgent    = "Which agent?"
	AskOptions  = "How should the sandbox be set up?"
	AskChannels = "Should it answer in a chat?"
	AskReview   = "Make this sandbox?"
	AskRepo     = "Should the agent work on this repository?"
	AskDotfiles = "Which of your files should it get a copy of?"
	AskAllow    = "Which services may it reach?"
	AskMenu     = "What should change in"
	AskDrift    = "This change needs a new sandbox"

	KeyUp     = "\x1b[A"
	KeyDown   = "\x1b[B"
	KeyEsc    = "\x1b"
	AltScreen = "\x1b[?1049"
)

// WizardSite makes the test parallel, and returns a Site on bubblewrap with no sandbox.
func WizardSite(t *testing.T) *testbed.Site {
	t.Helper()
	t.Parallel()
	s := testbed.NewSite(t, testbed.OnBwrap)

	// With the developer's own toolchains on PATH, the wizard would offer them.
	s.Env["PATH"] = testbed.Path + ":" + filepath.Dir(testbed.NeedProgram(t, "bwrap"))
	return s
}

// Answer waits for each screen of the wizard in turn, and types its answer.
func (p *TerminalSession) Answer(steps ...WizardStep) {
	p.T.Helper()
	for _, step := range steps {
		p.Expect(step.Prompt)
		p.Press(step.Keys)
	}
}

// TakeDefaults answers from the agent on, and demands a sandbox that is ready.
func (p *TerminalSession) TakeDefaults() {
	p.T.Helper()
	p.Answer(WizardStep{AskAgent, "\r"}, WizardStep{AskOptions, "\r"}, WizardStep{AskChannels, "\r"},
		WizardStep{AskReview, "\r"})
	p.Ends(0)
	p.Expect("demo is ready")
}
