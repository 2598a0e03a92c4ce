package doorsilltest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Disk is an ext4 image on a loop device, which can fill up and lose power.
type Disk struct {
	// Dir is where it is mounted.
	Dir string

	t     testing.TB
	image string
}

// NewDisk mounts a new disk at dir. Mounting takes root, and the test is
// skipped without it.
func NewDisk(t testing.TB, dir string, bytes int64) *Disk {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("mounting a disk image takes root")
	}
	d := &Disk{Dir: dir, t: t, image: filepath.Join(t.TempDir(), "disk")}
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.WriteFile(d.image, nil, 0o600))
	require.NoError(t, os.Truncate(d.image, bytes))
	d.run("mkfs.ext4", "-q", "-m", "0", "-E", "lazy_itable_init=0,lazy_journal_init=0", d.image)
	d.mount()
	// Lazily, since a process of the test may not have been ended yet.
	t.Cleanup(func() { d.run("umount", "--lazy", dir) })
	return d
}

// PowerCut leaves the disk with only what had been synced to it. Kill whatever
// uses the disk first.
func (d *Disk) PowerCut() {
	d.t.Helper()
	// While mounted, the image lacks what is still in the page cache.
	d.run("cp", "--sparse=always", d.image, d.image+".cut")
	d.run("umount", d.Dir)
	require.NoError(d.t, os.Rename(d.image+".cut", d.image))
	d.mount()
}

// mount puts off the journal's own commits, so that only a sync saves anything.
func (d *Disk) mount() { d.run("mount", "-o", "loop,commit=300", d.image, d.Dir) }

func (d *Disk) run(name string, args ...string) {
	d.t.Helper()
	output, err := exec.Command(name, args...).CombinedOutput()
	require.NoError(d.t, err, "%s: %s", name, output)
}
