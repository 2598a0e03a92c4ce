package stream

import (
	"crypto/rand"
	"strings"
)

// No name that [ValidConsumer] accepts begins so.
const readerPrefix = "_reader-"

// NewReaderName names a consumer that only has a look, and is gone in a moment.
func NewReaderName() string { return readerPrefix + rand.Text()[:12] }

// IsReader reports whether a name is from [NewReaderName]. Whoever lists
// consumers should not ask about these: one may be gone by then, and a cluster
// waits seconds for its answer.
func IsReader(name string) bool { return strings.HasPrefix(name, readerPrefix) }
