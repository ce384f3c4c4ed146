package policy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/sops"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

// AgeKeys open the pools' secretFiles. With the zero value, their secrets count by name and ciphertext alone.
type AgeKeys struct {
	// Read, if set, returns the keys as age-keygen writes them.
	Read func() ([]byte, error)
	// File is the one that Read reads, if any.
	File string
	// Required makes a file that they do not open a MissingSecret. Otherwise it counts as if there were no keys.
	Required bool
}

// MissingSecret is a secret, or a file of secrets, that Load was to read and could not. That is no fault of the
// repository, since a reconciler need not have the secrets of pools that it has no nodes in.
type MissingSecret struct {
	// Position is where the Pool names it.
	Position diag.Position
	// IsFile tells one of secretFiles from one of secrets.
	IsFile bool
	// Message names it, and says why it is missing. It may be published.
	Message string
}

// LacksSecrets reports whether the pool has MissingSecrets. Its config must then reach no node. A nil Pool lacks none.
func (p *Pool) LacksSecrets() bool { return p != nil && len(p.MissingSecrets) > 0 }

// KnowsSecrets reports whether Load has read the value of each of the pool's secrets.
func (p *Pool) KnowsSecrets() bool {
	for _, value := range p.input.Secrets {
		if value == nil {
			return false
		}
	}
	return true
}

// SecretFaults gives the MissingSecrets as errors, for a command that cannot do without them.
func (p *Pool) SecretFaults() (faults diag.List) {
	for _, missing := range p.MissingSecrets {
		faults.Errorf(missing.Position, "%s", missing.Message)
	}
	return faults
}

// secretFile is one of secretFiles. Several pools may share it.
type secretFile struct {
	values []sops.Value
	// plain has an element for each value. It is nil if the file is not open, and closed then says why.
	plain  [][]byte
	closed error
}

// readSecrets gives a pool the secrets that its spec names, and those in its secretFiles.
func (l *loader) readSecrets(pool *Pool, spec *poolSpec) {
	pool.input.Secrets = map[string]render.Secret{}
	pool.fileSecrets = map[string]sops.Value{}
	for _, name := range spec.Secrets {
		pool.input.Secrets[name.Value] = l.readSecret(pool, name)
	}
	declared := spec.declaredNames()
	seen := map[*secretFile]bool{}
	for _, name := range spec.SecretFiles {
		file := l.secretFile(name)
		pool.input.HasUnknownNames = pool.input.HasUnknownNames || file == nil
		if file == nil || seen[file] {
			continue
		}
		seen[file] = true
		l.addFileSecrets(pool, file, declared)
		switch {
		case file.closed == nil:
		case l.options.AgeKeys.Required:
			message := fmt.Sprintf("the secrets in %s: %v", name.Value, file.closed)
			pool.MissingSecrets = append(pool.MissingSecrets, MissingSecret{name.Position, true, message})
		default:
			pool.ClosedSecretFiles = append(pool.ClosedSecretFiles, name.Value)
		}
	}
	pool.input.LacksSecrets = pool.LacksSecrets()
}

// readSecret returns nil if the value is not known.
func (l *loader) readSecret(pool *Pool, name text) render.Secret {
	// A name that is not valid has been reported, and could lead out of the folder of secrets.
	if l.options.Secret == nil || !isVariableName(name.Value) {
		return nil
	}
	value, err := l.options.Secret(name.Value)
	if err == nil && len(value) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		message := fmt.Sprintf("the secret %s: %v", name.Value, err)
		pool.MissingSecrets = append(pool.MissingSecrets, MissingSecret{name.Position, false, message})
		return nil
	}
	return append(render.Secret{}, value...)
}

func isVariableName(name string) bool {
	return variablePattern.MatchString(name) && name != "node.name"
}

// declaredNames returns where the spec itself declares each placeholder.
func (s *poolSpec) declaredNames() map[string]diag.Position {
	declared := map[string]diag.Position{}
	for name, value := range s.Vars {
		declared[name] = value.Position
	}
	for _, name := range s.Secrets {
		declared[name.Value] = name.Position
	}
	return declared
}

// addFileSecrets also adds the file's names to declared.
func (l *loader) addFileSecrets(pool *Pool, file *secretFile, declared map[string]diag.Position) {
	for i, value := range file.values {
		name := value.Name
		if !isVariableName(name) {
			l.faults.Errorf(value.Position, "%s cannot name a secret; "+
				"with `sops edit`, give it letters, digits and _ . -, starting with a letter, and not node.name",
				yamldoc.QuoteKey(name))
			pool.input.HasUnknownNames = true
			continue
		}
		if first, isTaken := declared[name]; isTaken {
			l.faults.Errorf(value.Position, "the pool %s also has ${%s} from %s; keep one of the two",
				pool.Name, name, first.FileLine())
			continue
		}
		declared[name] = value.Position
		pool.fileSecrets[name] = value
		pool.input.Secrets[name] = nil
		if file.plain != nil {
			pool.input.Secrets[name] = append(render.Secret{}, file.plain[i]...)
		}
	}
}

// secretFile reads a file once for all pools. It returns nil if the file has a fault, which it reports.
func (l *loader) secretFile(written text) *secretFile {
	name := path.Clean(written.Value)
	if written.Value == "" || !tree.Contains(l.tree, name) {
		l.faults.Errorf(written.Position, "a path in secretFiles names a file, starts at --path and stays below it")
		return nil
	}
	resolved, info, err := tree.Resolve(l.tree, name)
	if file, isKnown := l.secretFiles[resolved]; isKnown && err == nil {
		return file
	}
	var saved []byte
	if err == nil {
		saved, err = tree.ReadResolved(l.tree, resolved, info, yamldoc.MaxFileSize)
	}
	if err == nil {
		err = l.countSecretFile(len(saved))
	}
	if err != nil {
		l.faults.Errorf(written.Position, "%q: %s", written.Value, l.whyUnreadable(name, err))
		return nil
	}
	l.secretFiles[resolved] = l.openSecretFile(resolved, saved)
	return l.secretFiles[resolved]
}

func (l *loader) countSecretFile(size int) error {
	l.secretBytes += size
	if l.secretBytes > maxYAML {
		return fmt.Errorf("the pools' secretFiles pass the limit of %d MiB", maxYAML>>20)
	}
	return nil
}

func (l *loader) whyUnreadable(name string, err error) string {
	if !errors.Is(err, fs.ErrNotExist) {
		return err.Error()
	}
	if why := tree.WhyMissing(l.tree, name); why != "" {
		return why
	}
	return "there is no such file in this repository; paths start at --path, and cannot be globs"
}

func (l *loader) openSecretFile(name string, saved []byte) *secretFile {
	parsed, faults := sops.Parse(name, saved)
	if !l.report(faults) {
		return nil
	}
	file := &secretFile{values: parsed.Values}
	keys, err := l.ageKeys()
	if err != nil {
		file.closed = err
		return file
	}
	file.plain, err = parsed.Decrypt(keys)
	switch {
	case errors.Is(err, sops.ErrNoKey):
		file.closed = fmt.Errorf("%w; use the key of a recipient, or see \"A wrong or lost key\" "+
			"in docs/reference/secrets.md", err)
	case err != nil:
		l.faults.Errorf(diag.Position{File: name}, "%v", err)
	case l.options.Decrypted != nil:
		for _, value := range file.plain {
			l.options.Decrypted(value)
		}
	}
	return file
}

func (k AgeKeys) parse() (sops.Keys, error) {
	if k.Read == nil {
		return sops.Keys{}, errors.New("there is no age key; pass --age-key-file, or set SOPS_AGE_KEY_FILE or SOPS_AGE_KEY")
	}
	text, err := k.Read()
	if err != nil {
		return sops.Keys{}, err
	}
	return sops.ParseKeys(text)
}

// bindFileSecrets checks the values of secretFiles that a rendered pool uses, and gives its config their ciphertexts.
// It passes over the others, since a file may serve other pools and programs too.
func (l *loader) bindFileSecrets(pool *Pool, used map[string]bool) {
	if pool.Config == nil {
		return
	}
	maps.DeleteFunc(pool.fileSecrets, func(name string, _ sops.Value) bool { return !used[name] })
	ciphertexts := map[string]string{}
	for name, value := range pool.fileSecrets {
		ciphertexts[name] = value.Stored
		switch plain := pool.input.Secrets[name]; {
		case value.Stored == "" || plain != nil && len(plain) == 0:
			l.faults.Errorf(value.Position, "the secret %s is empty; give it a value with `sops edit`", name)
		case value.Clear && !value.MarkedClear:
			l.faults.Warnf(value.Position, "SOPS has left the secret %s unencrypted, so its value is in git; "+
				"correct the regex or suffix in .sops.yaml and change the value, or move it to vars", name)
		}
	}
	for _, config := range pool.Configs() {
		config.SetCiphertexts(ciphertexts)
	}
}

// SecretsDigest is a hash of the ciphertexts that the pool uses, by which an approval notices that one has changed.
// It tells nothing that git does not. It is "" if the pool uses none.
func (p *Pool) SecretsDigest() string {
	if len(p.fileSecrets) == 0 {
		return ""
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(p.fileSecrets)) {
		fmt.Fprintf(digest, "%q %q\n", name, p.fileSecrets[name].Stored)
	}
	return fmt.Sprintf("sha256-%.16x", digest.Sum(nil))
}
