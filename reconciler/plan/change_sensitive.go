package plan

import (
	"path"
	"regexp"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// credentialPath matches the paths of files that usually hold credentials.
var credentialPath = regexp.MustCompile(`(?i)` +
	`^/(var/)?root(home)?/|` +
	`^/etc/(g?shadow|security/opasswd|crypttab|krb5\.keytab|chrony\.keys|environment|ipsec\.secrets)|` +
	`/(\.ssh|\.gnupg|\.aws|\.kube|\.docker|` +
	`wireguard|private|credstore[^/]*|system-connections|wpa_supplicant|luks[^/]*)/|` +
	`(^|[/._-])(secrets?|credentials?|passwords?|passwd|htpasswd|tokens?|` +
	`kubeconfig|netrc|pgpass|env|auth|key|keyfile|psk)([/._-]|$)|` +
	`\.(p12|pfx|jks|keytab)$|^/var/lib/kubelet/config\.json$|` +
	`^/etc/kubernetes/(admin|kubelet|bootstrap-kubelet|cloud)\.conf$|` +
	`^/etc/rancher/|^/etc/iscsi/iscsid\.conf$|^/boot/grub2/user\.cfg$`)

// privateDirectories are those that others cannot enter, on either side of the changes.
func privateDirectories(config *render.Config, rulings []policy.Ruling) map[string]bool {
	const othersEnter = 0o001
	private := map[string]bool{}
	note := func(entry *render.Entry) {
		if entry != nil && entry.Directory != nil && entry.Directory.Mode != nil && *entry.Directory.Mode&othersEnter == 0 {
			private[entry.Name] = true
		}
	}
	for i := range config.Entries {
		note(&config.Entries[i])
	}
	for _, ruling := range rulings {
		note(ruling.Old)
	}
	return private
}

// sensitiveReason says why a file's contents may not be shown, or returns "".
func sensitiveReason(entry *render.Entry, private map[string]bool) string {
	const othersRead = 0o004
	switch {
	case entry == nil:
		return ""
	case entry.Kind == render.KindLUKS:
		return "a LUKS volume can hold keys"
	case entry.File == nil:
		return ""
	case credentialPath.MatchString(entry.Name):
		return "the path is one for credentials"
	case entry.File.Mode == nil:
		return "the file may not be world-readable"
	case *entry.File.Mode&othersRead == 0:
		return "the file is not world-readable"
	}
	for parent := path.Dir(entry.Name); len(parent) > 1; parent = path.Dir(parent) {
		if private[parent] {
			return "its directory is not world-readable"
		}
	}
	return ""
}
