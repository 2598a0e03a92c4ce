package doorsilltest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// What a distribution's nginx.conf provides, with every path under the prefix.
// As one process, nginx leaves nothing behind when it is killed.
const nginxMain = `daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 4096; }
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include doorsill.conf;
}
`

// Nginx is nginx running deploy/nginx/doorsill.conf.
type Nginx struct {
	*Process

	Address string
}

// StartNginx starts nginx in dir, in front of the given ingester addresses.
// Without nginx, the error wraps [exec.ErrNotFound].
func StartNginx(dir string, ingesters ...string) (*Nginx, error) {
	n := &Nginx{Address: FreeAddress()}
	site, err := nginxSite(n.Address, ingesters)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "doorsill.conf"), []byte(site), 0o600),
		os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(nginxMain), 0o600),
	)
	if err != nil {
		return nil, err
	}
	if n.Process, err = StartProcess(exec.Command("nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")); err != nil {
		return nil, err
	}
	err = n.waitUntil("nginx", func() bool {
		status, _ := get("http://" + n.Address)
		return status == http.StatusNotFound
	})
	if err != nil {
		n.Kill()
		return nil, err
	}
	return n, nil
}

// nginxSite returns the shipped config with the addresses and the log's path
// replaced, as someone who runs it outside Compose would.
func nginxSite(listen string, ingesters []string) (string, error) {
	shipped, err := os.ReadFile(filepath.Join(Root(), "deploy", "nginx", "doorsill.conf"))
	if err != nil {
		return "", err
	}
	var servers strings.Builder
	for _, address := range ingesters {
		fmt.Fprintf(&servers, "server %s $1;", address)
	}
	site := string(shipped)
	for pattern, replacement := range map[string]string{
		`resolver .*;\s+server ingester:8080 resolve (.*);`: servers.String(),
		`listen 8080;`:              "listen " + listen + ";",
		`/var/log/nginx/access.log`: "access.log",
	} {
		line := regexp.MustCompile(pattern)
		if !line.MatchString(site) {
			return "", fmt.Errorf("deploy/nginx/doorsill.conf no longer has %q; update nginxSite", pattern)
		}
		site = line.ReplaceAllString(site, replacement)
	}
	return site, nil
}
