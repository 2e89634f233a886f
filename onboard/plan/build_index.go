package plan

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/journal"
	"berth/onboard/fault"
	"berth/onboard/state"
)

// A treeIndex is a build context as it was when an image was built. It spares reading unchanged files, names the
// changed ones, and remembers which of them the base images read.
type treeIndex struct {
	Tree fingerprint.Tree `json:"tree"`
	// Selected says that Tree has only what the build read, and that OnBuild is known. Version 1 has neither.
	Selected bool                  `json:"selected,omitempty"`
	OnBuild  fingerprint.Selection `json:"on_build,omitempty"`
}

func (treeIndex) Format() (string, int) { return "context", 2 }

func treePath(store state.Store, name, digest string) string {
	id := filepath.Base(strings.TrimPrefix(digest, "sha256:"))
	return filepath.Join(store.Home.Cache(name), "context-"+id+".json")
}

func loadIndex(store state.Store, name, digest string) treeIndex {
	record, _ := journal.NewDecoder(journal.KindOf[treeIndex]()).ReadDocument(treePath(store, name, digest))
	index, _ := record.(treeIndex)
	return index
}

func (p *Draft) indexOf(build fingerprint.Build) treeIndex {
	return loadIndex(p.store, p.sandbox.Row.Name, build.Context)
}

// SaveTree stores the index of the build context, if that was read.
func (p *Draft) SaveTree() error {
	if p.Tree == nil || p.use.indexed {
		return nil
	}
	index := treeIndex{Tree: p.Tree, Selected: true, OnBuild: p.use.onBuild}
	return journal.WriteDocument(treePath(p.store, p.sandbox.Row.Name, p.Plan.Inputs.Build.Context), index)
}

// PruneTrees deletes the indexes of build contexts that no plan names.
func PruneTrees(store state.Store, s state.Sandbox) error {
	name := s.Row.Name
	current := treePath(store, name, s.PublishedPlan().Inputs.Build.Context)
	planned := treePath(store, name, s.RecordedPlan().Inputs.Build.Context)

	files, err := journal.Names(store.Home.Cache(name))
	for _, file := range files {
		path := filepath.Join(store.Home.Cache(name), file)
		if isIndex, _ := filepath.Match("context-*.json", journal.FinalName(file)); !isIndex {
			continue // it is the user's
		}
		if path != current && path != planned {
			err = errors.Join(err, journal.Remove(path))
		}
	}
	return err
}

// NameFiles says which files a build's drift comes from.
func (p *Draft) NameFiles(e *fault.DriftError) {
	const most = 20
	source := p.Plan.Settings.Source
	dockerfile, _ := filepath.Rel(source.Context, source.Dockerfile)
	edited := slices.ContainsFunc(e.Drift, func(d fingerprint.Drift) bool { return d.Field == "from" })
	var drift []fingerprint.Drift
	for _, d := range e.Drift {
		earlier := p.indexOf(e.Recorded.Build).Tree
		switch {
		case d.Field == "from" && source.Dockerfile != "":
			d.Files = []string{source.Dockerfile}
		case d.Field == "context" && (p.Tree == nil || e.Recorded.Build.IsZero()):
			continue // there is a build on one side only, which "from" says
		case d.Field == "context" && earlier != nil:
			reported := func(file string) bool { return edited && file == dockerfile }
			files := slices.DeleteFunc(p.Tree.Only(p.use.image()).Changed(earlier.Only(p.use.image())), reported)
			otherRecipe := !sameRecipe(e.Recorded.Build, p.Plan.Inputs.Build)
			d.Files = files[:min(len(files), most)]
			if otherRecipe && len(files) == 0 {
				continue
			}
		}
		drift = append(drift, d)
	}
	e.Drift = drift
}
