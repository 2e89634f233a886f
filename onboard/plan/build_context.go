package plan

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"berth/fingerprint"
	"berth/fingerprint/dockerfile"
	"berth/onboard/option"
	"berth/onboard/prose"
	"berth/runtime"
)

// A contextUse is what the plan's build reads of its context.
type contextUse struct {
	dockerfile.Reads
	// onBuild is what the base images read. It is found out when the image is built, and kept in the index.
	onBuild fingerprint.Selection
	// indexed says that the plan has the digest of an earlier build, whose index still stands for it.
	indexed bool
}

// image selects the files whose change is drift.
func (u contextUse) image() fingerprint.Selection { return slices.Concat(u.Image, u.onBuild) }

// readContext reads the files that the build needs into the draft, and returns the digest of those that can reach
// the image. The plan has the digest of the Dockerfile already.
func (p *Draft) readContext(ctx context.Context, text []byte) (string, error) {
	build, published := p.Plan.Inputs.Build, p.sandbox.Row.Sandbox.Receipt.Inputs.Build
	p.use = contextUse{Reads: dockerfile.ReadsOf(text, build)}
	earlier := p.indexOf(p.base.Inputs.Build)
	if sameRecipe(build, published) {
		p.use.onBuild = p.recordedOnBuild(ctx, p.indexOf(published))
	}
	if sameRecipe(build, p.base.Inputs.Build) && earlier.Selected {
		p.use.onBuild = earlier.OnBuild
	}

	tree, err := p.scan(ctx, slices.Concat(p.use.Sent, p.use.onBuild), earlier.Tree)
	if err != nil {
		return "", err
	}
	var keys []string
	if p.Tree, keys = p.withoutKeys(ctx, tree); len(keys) > 0 {
		if p.mayKeepKeyInImage() && p.builtFrom(ctx, published, tree) {
			p.events.Warn("the image was built from a context with a key in it, in " + prose.List(keys) +
				"; --recreate-sandbox rebuilds it with no key")
			p.use.indexed = true
			return published.Context, nil
		}
		p.warnOfKeys(keys)
	}

	for _, recorded := range slices.CompactFunc([]fingerprint.Build{published, p.base.Inputs.Build}, sameBuild) {
		if p.builtFrom(ctx, recorded, p.Tree) {
			p.use.indexed = p.indexOf(recorded).Tree != nil || recorded.Context != p.digestOf(p.Tree)
			return recorded.Context, nil
		}
	}
	return p.digestOf(p.Tree), nil
}

func (p *Draft) digestOf(tree fingerprint.Tree) string {
	digest := tree.Only(p.use.image()).Digest()
	if len(p.use.onBuild) > 0 { // It must differ from the first build's, which was planned without those files.
		return fingerprint.Sum([]byte("onbuild " + digest))
	}
	return digest
}

func (p *Draft) scan(ctx context.Context, s fingerprint.Selection, earlier fingerprint.Tree) (fingerprint.Tree, error) {
	return p.Plan.Settings.Source.Scan(ctx, p.store.Home.Dir(), earlier, s, p.unwantedInBuild())
}

func sameBuild(a, b fingerprint.Build) bool { return sameRecipe(a, b) && a.Context == b.Context }

// sameRecipe reports whether two builds differ in nothing but their context.
func sameRecipe(a, b fingerprint.Build) bool {
	a.Context, b.Context = "", ""
	return len(fingerprint.Diff(fingerprint.Inputs{Build: a}, fingerprint.Inputs{Build: b})) == 0
}

// builtFrom reports whether a recorded build read the same files as the plan's would read of a tree. Its digest may
// be another all the same: the first release took that of the whole context, and a first build's lacks what its
// base images read.
func (p *Draft) builtFrom(ctx context.Context, recorded fingerprint.Build, tree fingerprint.Tree) bool {
	if recorded.Context == p.digestOf(tree) {
		return true
	}
	if !sameRecipe(recorded, p.Plan.Inputs.Build) {
		return false
	}

	if index := p.indexOf(recorded); index.Tree != nil {
		return len(tree.Only(p.use.image()).Changed(index.Tree.Only(p.use.image()))) == 0
	}

	whole, err := p.scan(ctx, fingerprint.Everything(), tree)
	if err != nil {
		return false
	}
	keyless, _ := p.withoutKeys(ctx, whole)
	return slices.ContainsFunc([]fingerprint.Tree{whole, keyless}, func(then fingerprint.Tree) bool {
		return then.Digest() == recorded.Context && p.digestOf(then) == p.digestOf(tree)
	})
}

// recordedOnBuild returns what the sandbox's base images read. An index of the first release does not say, so then
// the engine is asked.
func (p *Draft) recordedOnBuild(ctx context.Context, index treeIndex) fingerprint.Selection {
	if index.Selected || index.Tree == nil {
		return index.OnBuild
	}
	driver, err := p.store.Driver(p.sandbox.Row.Place)
	if bases, ok := driver.(runtime.Bases); ok && err == nil {
		return readByBases(ctx, bases, p.use.Bases)
	}
	return fingerprint.Everything()
}

func readByBases(ctx context.Context, bases runtime.Bases, images []string) (reads fingerprint.Selection) {
	for _, image := range images {
		triggers, err := bases.OnBuild(ctx, image)
		if err != nil {
			return fingerprint.Everything() // If the image cannot be had, the build says why.
		}
		reads = append(reads, dockerfile.ReadsOfTriggers(triggers)...)
	}
	return reads
}

// CompleteTree is runtime.ImageRequest's: it returns the build context with the files that the base images read.
func (p *Draft) CompleteTree(ctx context.Context, bases runtime.Bases) (fingerprint.Tree, error) {
	onBuild := readByBases(ctx, bases, p.use.Bases)
	if len(onBuild) > 0 && !slices.Equal(onBuild, p.use.onBuild) {
		tree, err := p.scan(ctx, onBuild, p.Tree)
		if err != nil {
			return nil, err
		}
		tree, keys := p.withoutKeys(ctx, tree)
		p.warnOfKeys(keys)
		maps.Copy(tree, p.Tree)
		p.Tree = tree
	}
	p.use.onBuild, p.use.indexed = onBuild, false
	return p.Tree, nil
}

// withoutKeys returns a tree without the files that hold keys, and the names of those files.
func (p *Draft) withoutKeys(ctx context.Context, tree fingerprint.Tree) (rest fingerprint.Tree, keys []string) {
	dir, _ := filepath.EvalSymlinks(p.Plan.Settings.Source.Context) // The scan has just done the same.
	rest = maps.Clone(tree)
	for _, name := range p.store.KeyFilesIn(ctx, dir, p.Plan.Settings) {
		if _, listed := rest[name]; listed {
			delete(rest, name)
			keys = append(keys, name)
		}
	}
	return rest, keys
}

func (p *Draft) warnOfKeys(keys []string) {
	if len(keys) > 0 {
		p.events.Warn("the build leaves out each file that holds a key: " + prose.List(keys))
	}
}

// mayKeepKeyInImage reports whether an image that was built with a key's file is no drift while nothing changes.
// A file that only now becomes this sandbox's key may be in its image, which then has to be built again.
func (p *Draft) mayKeepKeyInImage() bool {
	known := p.sandbox.Row.Settings.KeyFiles()
	newKey := slices.ContainsFunc(p.Plan.Settings.KeyFiles(),
		func(file string) bool { return !slices.Contains(known, file) })
	return !newKey && p.Request.Recreate != option.RecreateAlways
}
