package kustomize

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

const (
	kindKustomization = "Kustomization"
	kindComponent     = "Component"
)

type text = yamldoc.At[string]

// kustomization has every field that kustomize has, so that one of a later version is refused.
type kustomization struct {
	dir string

	Kind       text   `yaml:"kind"`
	Resources  []text `yaml:"resources"`
	Bases      []text `yaml:"bases"`
	Components []text `yaml:"components"`

	PatchesStrategicMerge []yamldoc.Node `yaml:"patchesStrategicMerge"`
	Patches               []patchEntry   `yaml:"patches"`
	PatchesJSON6902       []patchEntry   `yaml:"patchesJson6902"`
	Namespace             text           `yaml:"namespace"`
	NamePrefix            text           `yaml:"namePrefix"`
	NameSuffix            text           `yaml:"nameSuffix"`
	Labels                []labelEntry   `yaml:"labels"`
	CommonLabels          yamldoc.Node   `yaml:"commonLabels"`
	CommonAnnotations     yamldoc.Node   `yaml:"commonAnnotations"`
	Transformers          []yamldoc.Node `yaml:"transformers"`

	// These are refused where they could make or change one of our kinds.
	Replacements   []yamldoc.Node `yaml:"replacements"`
	Vars           []yamldoc.Node `yaml:"vars"`
	Configurations []text         `yaml:"configurations"`
	CRDs           []text         `yaml:"crds"`
	OpenAPI        yamldoc.Node   `yaml:"openapi"`
	Generators     []yamldoc.Node `yaml:"generators"`
	HelmCharts     []yamldoc.Node `yaml:"helmCharts"`
	OldHelmCharts  []yamldoc.Node `yaml:"helmChartInflationGenerator"`

	// These cannot.
	APIVersion         yamldoc.Node `yaml:"apiVersion"`
	Metadata           yamldoc.Node `yaml:"metadata"`
	Images             yamldoc.Node `yaml:"images"`
	ImageTags          yamldoc.Node `yaml:"imageTags"`
	Replicas           yamldoc.Node `yaml:"replicas"`
	ConfigMapGenerator yamldoc.Node `yaml:"configMapGenerator"`
	SecretGenerator    yamldoc.Node `yaml:"secretGenerator"`
	GeneratorOptions   yamldoc.Node `yaml:"generatorOptions"`
	HelmGlobals        yamldoc.Node `yaml:"helmGlobals"`
	Validators         yamldoc.Node `yaml:"validators"`
	SortOptions        yamldoc.Node `yaml:"sortOptions"`
	BuildMetadata      yamldoc.Node `yaml:"buildMetadata"`
}

type labelEntry struct {
	Pairs            yamldoc.Node   `yaml:"pairs"`
	IncludeSelectors bool           `yaml:"includeSelectors"`
	IncludeTemplates bool           `yaml:"includeTemplates"`
	Fields           []yamldoc.Node `yaml:"fields"`
}

// Files lists the kustomization files of a folder. More than one is an error.
func Files(fsys fs.FS, dir string) (files []string) {
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		info, err := fs.Lstat(fsys, path.Join(dir, name))
		if err == nil && !info.IsDir() || errors.Is(err, fs.ErrPermission) {
			files = append(files, path.Join(dir, name))
		}
	}
	return files
}

// kustomization returns nil after an error. at is the entry that names the folder.
func (b *builder) kustomization(dir string, at diag.Position) *kustomization {
	k, known := b.kustomizations[dir]
	if !known {
		k = b.readKustomization(dir, at)
		b.kustomizations[dir] = k
	}
	return k
}

func (b *builder) readKustomization(dir string, at diag.Position) *kustomization {
	files := Files(b.tree, dir)
	switch len(files) {
	case 0:
		b.Faults.Errorf(at, "%s is not a folder with a kustomization.yaml; add one, or list the files", dir)
		return nil
	case 1:
	default:
		b.Faults.Errorf(diag.Position{File: files[1], Line: 1},
			"a folder has one kustomization, and this has %s; keep one", strings.Join(files, " and "))
		return nil
	}
	start := diag.Position{File: files[0], Line: 1}
	if _, _, err := tree.Resolve(b.tree, files[0]); err != nil {
		b.Faults.Errorf(start, "%v", err)
		return nil
	}
	_, file, found := b.file(".", text{Value: files[0], Position: start})
	switch {
	case !found || !b.report(file.faults):
		return nil
	case len(file.documents) == 0:
		b.Faults.Errorf(start, "the kustomization is empty; list its resources, or delete it")
		return nil
	case len(file.documents) > 1:
		b.Faults.Errorf(file.documents[1].Position(),
			"a kustomization is one YAML document, and kustomize would drop this second one; remove it")
		return nil
	}
	k := &kustomization{dir: dir}
	if !b.report(yamldoc.Decode(file.documents[0].Node, k)) {
		return nil
	}
	if kind := k.Kind.Or(kindKustomization); kind != kindKustomization && kind != kindComponent {
		b.Faults.Errorf(k.Kind.Position, "the kind of a kustomization is %s or %s", kindKustomization, kindComponent)
		return nil
	}
	return k
}
