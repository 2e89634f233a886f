package docs

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/replay"
	"berth/onboard/report"
	"berth/onboard/throwaway"
)

// Each page is followed from top to bottom, by a new reader. docs/testing.md says how to write one.
func TestTheDocsExamplesWorkAsWritten(t *testing.T) {
	t.Parallel()
	for _, page := range docPages(t) {
		text := harness.ContentOf(t, page)
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			require.Empty(t, docUndeclared(text), "add these to docOptional, and their packages to .ci/run")
			r := &docReader{t: t, page: text, needs: docNeeds(text)}
			for _, block := range docBlocks(text) {
				r.at = fmt.Sprintf("%s:%d", filepath.Base(page), block.line)
				r.follow(block)
			}
		})
	}
}

var (
	// docRunsBerth finds Berth where a shell would run it.
	docRunsBerth = regexp.MustCompile(`(?m)(^ *(\$ )?(\w+=\S* )*|[|;&(] *)berth( |$)`)
	// docOutside are the commands that fetch, build, install and test Berth. Other tests cover those.
	docOutside = regexp.MustCompile(`^(\w+=\S* )*(sudo )?(make|go|goreleaser|sh testdata/\S+|\.ci/run|git clone|cd|apt|apt-get|dpkg|tar|install|cp|mkdir|sha256sum|shasum|xattr|man)( |$)`)
)

func docPassedOver(command string) bool {
	return docOutside.MatchString(command) && !docRunsBerth.MatchString(command)
}

func (r *docReader) follow(b docBlock) {
	for _, command := range b.before {
		r.run(command, 0)
	}
	switch b.language {
	case "sh", "console":
		r.runAll(b)
	case "crontab":
		for _, line := range b.commands() {
			r.run(strings.SplitN(line.text, " ", 6)[5], 0)
		}
	case "yaml":
		r.loadYAML(b.text)
	case "json":
		require.NoError(r.t, docLoadJSON(b.text), r.at)
	case "text usage":
		r.checkUsage(b.text)
	case "", "text", "mermaid":
		if diagram := strings.Contains(b.text, "─"); !diagram {
			require.NotRegexp(r.t, docRunsBerth, b.text, "%s: an example goes in a block of sh or console", r.at)
		}
	default:
		r.t.Fatalf("%s: nothing checks a block of %q", r.at, b.language)
	}
}

func (r *docReader) runAll(b docBlock) {
	commands := b.commands()
	for i, command := range commands {
		if docPassedOver(command.text) {
			continue
		}
		status := 0
		if i == len(commands)-1 {
			status = b.exits
		}
		output := r.run(command.text, status)
		if b.language == "console" && !docShows(command.output, output) {
			r.t.Errorf("%s: %s\nThe page shows:\n%sIt printed:\n%s", r.at, command.text, command.output, output)
		}
	}
}

// loadYAML tells by its keys what a block is. Only Slack can judge a manifest for Slack.
func (r *docReader) loadYAML(text string) {
	var keys map[string]yaml.Node
	require.NoError(r.t, yaml.Unmarshal([]byte(text), &keys), r.at)
	has := func(key string) bool { return keys[key].Kind != 0 }
	switch {
	case has("display_information"):
	case has("format"):
		r.site().Write("project/example.yaml", text)
		r.run("berth onboard example --provider echo --agent ./example.yaml --dry-run", 0)
	default:
		r.site().Write("project/example.yaml", text)
		line := []string{"onboard", "example", "--config", "project/example.yaml", "--endpoint", r.model.URL}
		if has("fallback") { // Only the stand-in may be dialled.
			line = append(line, "--fallback", "provider=openai-compatible,model=spare,endpoint="+r.model.URL)
		}
		// A limit is read before it is refused to a user who has no cgroup.
		if first := r.s.Try(line...); first.Status != 0 {
			require.Contains(r.t, first.Stderr, "cannot be enforced", r.at)
			r.s.Run(0, append(line, "--memory", "none", "--cpus", "none", "--pids", "none")...)
		}
	}
}

// docLoadJSON demands that some result of Berth's has every member.
func docLoadJSON(text string) (err error) {
	type ran struct {
		throwaway.Judgement
		Stdout, Stderr string
	}
	for _, result := range []any{new(report.Result), new(ran), new(replay.Replayed)} {
		strict := json.NewDecoder(strings.NewReader(text))
		strict.DisallowUnknownFields()
		misfit := strict.Decode(result)
		if misfit == nil {
			return nil
		}
		err = errors.Join(err, fmt.Errorf("as %T: %w", result, misfit))
	}
	return err
}

// checkUsage is for lines such as `berth stop NAME [flags]`: the command and each flag have to be in Berth's help.
func (r *docReader) checkUsage(text string) {
	for line := range strings.Lines(text) {
		if path := regexp.MustCompile(`^ *(berth( [a-z][a-z-]*)*)`).FindStringSubmatch(line); path != nil {
			help := r.site().Run(0, slices.Concat(strings.Fields(path[1])[1:], []string{"--help"})...).Stdout
			for _, word := range append(regexp.MustCompile(`--[a-z-]+`).FindAllString(line, -1), path[1]) {
				require.Contains(r.t, help, word, r.at)
			}
		}
	}
}
