package gateway

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/config"
)

// Files are polled, since that sees through every way of replacing one: editors
// rename, and Kubernetes swaps a symlink further up the path.
const pollInterval = 500 * time.Millisecond

// watchedFiles notices changes to the files that a config is read from.
type watchedFiles struct {
	paths           []string
	handled, latest [sha256.Size]byte
}

func watch(c *config.Config) *watchedFiles {
	files := &watchedFiles{}
	files.follow(c)
	return files
}

// follow watches the files that c names from now on.
func (w *watchedFiles) follow(c *config.Config) {
	if paths := slices.Compact(slices.Sorted(slices.Values(c.ReloadableFiles()))); !slices.Equal(paths, w.paths) {
		w.paths = paths
		w.acknowledge()
	}
}

// acknowledge takes the files' present content as handled.
func (w *watchedFiles) acknowledge() {
	w.latest = w.digest()
	w.handled = w.latest
}

// changed reports each change once it has held still since the last call, so
// that a half-written file is not taken.
func (w *watchedFiles) changed() bool {
	previous := w.latest
	if w.latest = w.digest(); w.latest != previous || w.latest == w.handled {
		return false
	}
	w.handled = w.latest
	return true
}

func (w *watchedFiles) digest() [sha256.Size]byte {
	digest := sha256.New()
	for _, path := range w.paths {
		content, err := os.ReadFile(path)
		fmt.Fprintf(digest, "%d %v\n%s", len(content), err, content)
	}
	return [sha256.Size]byte(digest.Sum(nil))
}
