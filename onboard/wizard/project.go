package wizard

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth/onboard/credential"
	"berth/onboard/option"
	"berth/onboard/policy"
	"berth/onboard/prose"
)

// repositoryAround returns the top of the git working tree that holds a folder, or "". It never returns the home
// folder, which some people keep in git for the sake of their dotfiles.
func repositoryAround(dir, home string) string {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || !filepath.IsAbs(dir) {
		return ""
	}
	home, _ = filepath.EvalSymlinks(home)
	for ; dir != home && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// nearbyRepository returns the repository that the wizard was started in, or "".
func (iv *Interview) nearbyRepository() string {
	return repositoryAround(iv.Dir, iv.Store.Getenv("HOME"))
}

func repoQuestion(top string) *Question {
	return &Question{
		ID: "repo", Kind: AskOne, Prompt: "Should the agent work on this repository?", Default: top,
		Hint: "It gets a private clone, with your uncommitted work and without ignored files. " +
			"`berth pull` brings its work back as a branch.",
		Choices: []Choice{{top, "Yes, on " + filepath.Base(top), top}, {option.None, "No", "an empty workspace"}},
	}
}

func (d *partialPlan) askRepo(context.Context) *Question {
	if top := d.iv.nearbyRepository(); top != "" {
		return repoQuestion(top)
	}
	return nil
}

// askDotfiles offers the dotfiles that the sandbox has, and those of the agent's that exist and may be copied.
func (d *partialPlan) askDotfiles(ctx context.Context) *Question {
	q := &Question{Kind: AskMany, Prompt: "Which of your files should it get a copy of?",
		Hint: "Your instructions, skills and commands. Logins and keys are never copied."}
	ticked := option.DotfileValues(d.Plan.Settings.Dotfiles)
	for _, path := range ticked {
		q.Choices = append(q.Choices, Choice{escapeCommas(path), path, "copied again"})
	}

	if len(d.Agent.Dotfiles) > 0 {
		packer := d.DotfilePacker()
		for _, path := range d.Agent.Dotfiles {
			if slices.Contains(ticked, path) {
				continue
			}
			if _, err := packer.Pack(ctx, strings.TrimPrefix(path, "~/")); err != nil {
				continue
			}
			q.Choices = append(q.Choices, Choice{path, path, ""})
			if !d.iv.changing {
				ticked = append(ticked, path)
			}
		}
	}
	if len(q.Choices) == 0 {
		return nil
	}
	q.Default = joinValues(ticked)
	return q
}

// askAllow offers the presets that the repository's files suggest. It ticks only what the sandbox has already, and
// what a token that the user chose needs, because a way out of the sandbox is for the user to open.
func (d *partialPlan) askAllow(context.Context) *Question {
	q := &Question{Kind: AskMany, Prompt: "Which services may it reach?",
		Hint: "Without any it has no network, and cannot install packages. `berth policy allow` adds more later."}
	offer := func(rule, note string) {
		if !slices.ContainsFunc(q.Choices, func(c Choice) bool { return c.Value == rule }) {
			q.Choices = append(q.Choices, Choice{rule, rule, note})
		}
	}

	var ticked []string
	if !d.iv.changing {
		for _, c := range d.Plan.Settings.Credentials {
			for _, rule := range credential.MissingRules(c, ticked) {
				offer(rule, "for "+c.Variable)
				ticked = append(ticked, rule)
			}
		}
	}
	for _, s := range policy.Suggest(projectFiles(d.Plan.Settings.Repo.Host, d.Plan.Settings.Repo.Subdir)) {
		offer(s.Preset, "for "+prose.List(s.Files))
	}
	if d.iv.changing {
		inForce, _ := d.iv.Store.RulesInForce(d.iv.Row.Name, d.Plan.Settings.Allow) // The run reports damage.
		ticked = slices.DeleteFunc(slices.Clone(d.Plan.Settings.Allow),
			func(rule string) bool { return !slices.Contains(inForce, rule) })
		for _, rule := range slices.Concat(ticked, policy.PresetNames()) {
			offer(rule, "")
		}
	}
	if len(q.Choices) == 0 {
		return nil
	}
	q.Default = joinValues(ticked)
	return q
}

// maxSubfolders is how many folders below the top of a repository are searched for the files of a project.
const maxSubfolders = 200

// projectFiles returns the names in a repository's top folder, in the folders just below it, and in subdir.
func projectFiles(top, subdir string) (names []string) {
	if top == "" {
		return nil
	}
	folders := []string{".", subdir}
	entries, _ := os.ReadDir(top) // What cannot be read suggests nothing.
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && len(folders) < maxSubfolders {
			folders = append(folders, entry.Name())
		}
	}

	for _, folder := range folders {
		entries, _ := os.ReadDir(filepath.Join(top, folder))
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	return names
}
