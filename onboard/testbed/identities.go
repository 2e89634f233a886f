package testbed

import (
	"context"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/volume"
	"github.com/stretchr/testify/require"

	"berth/journal"
	"berth/journal/home"
)

// An engine's cache of an image belongs to one state folder's id, and filling it costs several times as much as the
// rest of an onboarding. So a Site that has ended, and left nothing but that cache, hands its id on to a later one.

// A cacheKey is all that decides whether a cache serves an onboarding.
type cacheKey struct {
	engine        *Engine
	image, binary string
	uid           int
}

// A cachedID is a state folder's id, with the image that is its cache.
type cachedID struct {
	key       cacheKey
	id, cache string
}

var spareIDs struct {
	sync.Mutex
	list []cachedID
}

// cacheKeyOf reports false unless a line makes a state folder with today's Berth, on an image that the engine has.
func (s *Site) cacheKeyOf(line []string) (cacheKey, bool) {
	if _, err := os.Lstat(s.Home.Dir()); err == nil || s.Engine == nil || s.Binary != Binary(s.T) ||
		s.Env["BERTH_HOME"] != s.Home.Dir() {
		return cacheKey{}, false
	}
	var name string
	for i, word := range line {
		switch word {
		case "--image":
			name = line[i+1]
		case "--from", "--package", "--setup", "--config", "--dry-run":
			return cacheKey{}, false
		}
	}
	found, err := s.Engine.ImageInspect(s.T.Context(), name)
	return cacheKey{s.Engine, found.ID, s.Binary, s.UID}, err == nil
}

// takeSpareID makes the state folder, if there is an id for it.
func (s *Site) takeSpareID(key cacheKey) {
	spareIDs.Lock()
	defer spareIDs.Unlock()
	at := slices.IndexFunc(spareIDs.list, func(spare cachedID) bool { return spare.key == key })
	if at < 0 {
		return
	}
	id := spareIDs.list[at].id
	spareIDs.list = slices.Delete(spareIDs.list, at, at+1)

	require.NoError(s.T, s.Home.Make())
	var folder syscall.Stat_t
	require.NoError(s.T, syscall.Stat(s.Home.Dir(), &folder))
	require.NoError(s.T,
		journal.WriteDocument(s.Home.IdentityPath(), home.Identity{ID: id, Path: s.Home.Dir(), Inode: folder.Ino}))
	if s.UID != 0 {
		require.NoError(s.T, os.Chown(s.Home.Dir(), s.UID, s.UID))
		require.NoError(s.T, os.Chown(s.Home.IdentityPath(), s.UID, s.UID))
	}
}

// noteCache remembers the cache that a first onboarding has used.
func (s *Site) noteCache(key cacheKey) {
	if made := s.Containers(); len(made) == 1 {
		*s.cached = append(*s.cached, cachedID{key, s.Home.ID(), made[0].ImageID})
	}
}

// handOn makes the id a spare one, unless the engine has anything of it that an onboarding would not have made.
func (c cachedID) handOn() {
	ctx, engine := context.Background(), c.key.engine
	its := filters.NewArgs(filters.Arg("label", "berth.home="+c.id))
	containers, err := engine.ContainerList(ctx, container.ListOptions{All: true, Filters: its})
	if err != nil || len(containers) > 0 {
		return
	}
	images, err := engine.ImageList(ctx, image.ListOptions{Filters: its})
	if err != nil || len(images) != 1 || images[0].ID != c.cache {
		return
	}
	volumes, err := engine.VolumeList(ctx, volume.ListOptions{Filters: its})
	if err != nil || slices.ContainsFunc(volumes.Volumes, func(v *volume.Volume) bool {
		return v.Labels["berth.cache"] != "etc"
	}) {
		return
	}

	spareIDs.Lock()
	defer spareIDs.Unlock()
	spareIDs.list = append(spareIDs.list, c)
}
