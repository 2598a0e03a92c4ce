package broker

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sys/unix"

	"github.com/doorsill/doorsill/pkg/stream"
)

// ErrLocked says that another process is using the data directory.
var ErrLocked = errors.New("is in use by another Doorsill")

// lockDataDir takes the lock that NATS does not: two servers on one directory
// both acknowledge events, and one's are lost.
func lockDataDir(dataDir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("create data_dir: %w", err)
	}
	lock := flock.New(filepath.Join(dataDir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock data_dir: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("data_dir %s %w; stop that one, or give this one its own data_dir", dataDir, ErrLocked)
	}
	return lock, nil
}

// CheckDataDir reports whether a broker could write to dataDir, or create it.
func CheckDataDir(dataDir string) error {
	err := unix.Access(dataDir+"/.", unix.W_OK)
	if parent := filepath.Dir(dataDir); errors.Is(err, fs.ErrNotExist) && parent != dataDir {
		return CheckDataDir(parent)
	}
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w; choose a folder that this user owns", dataDir, err)
	}
	return nil
}

// prepareStore makes what a crash left behind safe to start on.
func prepareStore(dataDir string, logger *slog.Logger) error {
	for _, name := range stream.Unsynced() {
		dir := filepath.Join(storeDir(dataDir), name)
		if !isTorn(dir) {
			continue
		}
		logger.Warn("a power cut tore a stream that holds no events; making it anew", "stream", name)
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	// An event that was written but not yet synced when the process died comes
	// back as stored, and its retry is acknowledged with no further sync.
	return SyncDataDir(dataDir)
}

// isTorn reports whether a stream's directory exists without whole metadata.
func isTorn(dir string) bool {
	if !exists(dir) {
		return false
	}
	metadata, metadataErr := os.ReadFile(filepath.Join(dir, server.JetStreamMetaFile))
	checksum, checksumErr := os.ReadFile(filepath.Join(dir, server.JetStreamMetaFileSum))
	if err := errors.Join(metadataErr, checksumErr); err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return string(checksum) != metadataChecksum(filepath.Base(dir), metadata)
}

// SyncDataDir syncs every file and directory of a data directory. A running
// broker may remove files meanwhile.
func SyncDataDir(dataDir string) error {
	err := filepath.WalkDir(filepath.Join(dataDir, server.JetStreamStoreDir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() != fs.ModeSymlink {
			err = syncPath(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return errors.Join(err, syncPath(dataDir))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// metadataChecksum is what the server expects beside a stream's metadata.
func metadataChecksum(streamName string, metadata []byte) string {
	key := sha256.Sum256([]byte(streamName))
	return hex.EncodeToString(binary.LittleEndian.AppendUint64(nil, highwayhash.Sum64(metadata, key[:])))
}
