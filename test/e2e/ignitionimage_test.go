//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	etcUnits    = "/etc/systemd/system/"
	vendorUnits = "/usr/lib/systemd/system/"
	wantedLinks = etcUnits + "multi-user.target.wants/"
)

// imagePath is a link if it has a target, a file if it has a text, and else a directory.
type imagePath struct {
	name, text, target string
	mode               uint32
	uid, gid           int
}

func unitText(install string) string {
	return "[Unit]\nDescription=A unit\n[Install]\n" + install + "\n"
}

// imagePaths is a small OS that is laid out like CoreOS. A link that paths lead through must be relative: Ignition
// resolves one link of a chain inside its root, and leaves the rest to the kernel.
func imagePaths() []imagePath {
	vendorUnit := func(name, install string) imagePath {
		return imagePath{name: vendorUnits + name, text: unitText(install), mode: 0o644}
	}
	return []imagePath{
		{name: "/etc/machine-id", text: "0123456789abcdef0123456789abcdef\n", mode: 0o444},
		{name: "/etc/passwd", text: "root:x:0:0::/root:/bin/sh\ncore:x:1000:1000::/home/core:/bin/sh\n", mode: 0o644},
		{name: "/etc/group", text: "root:x:0:\ncore:x:1000:\n", mode: 0o644},
		{name: "/etc/issue", text: "Welcome\n", mode: 0o644},
		{name: "/etc/guarded", text: "first line\nsecond line\n", mode: 0o640, uid: 5, gid: 7},
		{name: "/etc/unended", text: "no line break", mode: 0o644},
		{name: "/etc/setuid", text: "#!/bin/sh\n", mode: 0o6755},
		{name: "/etc/localtime", target: "../usr/share/zoneinfo/UTC"},
		{name: "/etc/mtab", target: "../proc/self/mounts"},
		{name: "/etc/vendor.d", mode: 0o750, gid: 7},
		{name: "/etc/shared.d", mode: 0o2775, gid: 9},
		{name: "/etc/shared.d/vendor.conf", text: "shared\n", mode: 0o664},
		{name: "/etc/empty.d", mode: 0o755},
		{name: "/home", target: "var/home"},
		{name: "/opt", target: "var/opt"},
		{name: "/var/home/core", mode: 0o700, uid: 1000, gid: 1000},
		{name: "/var/lib", mode: 0o755},
		{name: "/var/log/journal", mode: 0o2755, gid: 190},
		{name: "/var/opt", mode: 0o755},
		{name: "/usr/share/zoneinfo/UTC", text: "UTC\n", mode: 0o644},
		{name: "/usr/lib/systemd/system-preset/99-default.preset", text: "disable *\n", mode: 0o644},

		vendorUnit("on.service", "WantedBy=multi-user.target\nAlias=on-alias.service"),
		{name: wantedLinks + "on.service", target: vendorUnits + "on.service"},
		{name: etcUnits + "on-alias.service", target: vendorUnits + "on.service"},
		vendorUnit("off.service", "WantedBy=multi-user.target\nRequiredBy=other.target"),
		vendorUnit("static.service", ""),
		vendorUnit("masked.service", "WantedBy=multi-user.target"),
		{name: etcUnits + "masked.service", target: "/dev/null"},
		vendorUnit("pair.service", "WantedBy=multi-user.target\nAlso=pair.socket"),
		vendorUnit("pair.socket", "WantedBy=sockets.target"),
		{name: etcUnits + "sockets.target.wants/pair.socket", target: vendorUnits + "pair.socket"},
		vendorUnit("getty@.service", "WantedBy=getty.target"),
		{name: etcUnits + "getty.target.wants/getty@tty1.service", target: vendorUnits + "getty@.service"},
	}
}

// writeImage writes the OS to a new root, and with vendorEtc the copy of /etc that ostree keeps in /usr/etc.
func writeImage(t *testing.T, root string, vendorEtc bool) {
	for _, p := range imagePaths() {
		p.write(t, root)
		if vendorEtc && strings.HasPrefix(p.name, "/etc/") {
			p.write(t, root+"/usr")
		}
	}
}

func (p imagePath) write(t *testing.T, root string) {
	name := root + p.name
	if _, err := os.Stat(path.Dir(name)); err != nil {
		imagePath{name: path.Dir(name), mode: 0o755}.write(t, "")
	}
	switch {
	case p.target != "":
		require.NoError(t, os.Symlink(p.target, name))
		return
	case p.text != "":
		require.NoError(t, os.WriteFile(name, []byte(p.text), 0o600))
	default:
		require.NoError(t, os.Mkdir(name, 0o700))
	}
	require.NoError(t, os.Chown(name, p.uid, p.gid))
	require.NoError(t, syscall.Chmod(name, p.mode))
}

func gzipped(text string) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	// A buffer takes every write.
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return buffer.Bytes()
}

// serveRemoteFiles returns the address of a server. Its /headers answers with the request's, so that they are
// compared too.
func serveRemoteFiles(t *testing.T) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/plain/{word}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.PathValue("word")) })
	mux.HandleFunc("/gzip/{word}", func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(gzipped(r.PathValue("word") + "\n")) })
	mux.HandleFunc("/empty/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("/headers/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.URL.Path, r.Header["Accept"], r.Header["Accept-Encoding"], r.Header["X-Key"], r.Referer())
	})
	mux.HandleFunc("/agent/", func(w http.ResponseWriter, r *http.Request) {
		product, _, _ := strings.Cut(r.UserAgent(), "/")
		fmt.Fprintln(w, r.URL.Path, product)
	})
	mux.HandleFunc("/moved/{word}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/headers/"+r.PathValue("word"), http.StatusFound)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}
