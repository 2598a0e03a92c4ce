package broker

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const (
	accessFile = "access.json"
	adminUser  = "doorsill"
	workerUser = "worker"
)

// Access is how other processes reach the embedded broker. It
// is generated on the first start and kept in the data directory, readable by
// its owner alone.
type Access struct {
	Address        string `json:"address"`
	AdminPassword  string `json:"admin_password"`
	WorkerPassword string `json:"worker_password"`
}

// AdminURL may do anything. Commands use it.
func (a Access) AdminURL() string { return a.url(adminUser, a.AdminPassword) }

// WorkerURL may consume events, and neither publish nor purge them.
func (a Access) WorkerURL() string { return a.url(workerUser, a.WorkerPassword) }

func (a Access) url(user, password string) string {
	return (&url.URL{Scheme: "nats", User: url.UserPassword(user, password), Host: a.Address}).String()
}

// ReadAccess reads the access file of a data directory. The error wraps
// [fs.ErrNotExist] if no broker has started there yet.
func ReadAccess(dataDir string) (Access, error) {
	path := filepath.Join(dataDir, accessFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return Access{}, err
	}
	var access Access
	if json.Unmarshal(data, &access) != nil || access.AdminPassword == "" || access.WorkerPassword == "" {
		return Access{}, fmt.Errorf("%s is damaged; remove it and start `doorsill serve`, then give workers the new `doorsill env`", path)
	}
	return access, nil
}

func loadOrCreateAccess(dataDir string) (Access, error) {
	access, err := ReadAccess(dataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return Access{AdminPassword: rand.Text(), WorkerPassword: rand.Text()}, nil
	}
	return access, err
}

func (a Access) save(dataDir string) error {
	// Writing only a change lets the broker start on a full disk.
	if saved, err := ReadAccess(dataDir); err == nil && saved == a {
		return nil
	}
	data, err := json.MarshalIndent(a, "", "  ")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(dataDir, accessFile), data, 0o600); err != nil {
		return err
	}
	return syncPath(dataDir)
}

// DialAddress returns where a client on this host reaches a listen address.
func DialAddress(listen string) string {
	host, port, err := net.SplitHostPort(listen)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return listen
}
