package clusterapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Cluster API's own names.
const (
	clusterLabel              = "cluster.x-k8s.io/cluster-name"
	deploymentLabel           = "cluster.x-k8s.io/deployment-name"
	topologyLabel             = "topology.cluster.x-k8s.io/owned"
	pausedAnnotation          = "cluster.x-k8s.io/paused"
	skipRemediationAnnotation = "cluster.x-k8s.io/skip-remediation"
	secretType                = "cluster.x-k8s.io/secret"
	kubeadmKind               = "KubeadmConfigTemplate"
)

// gateCondition is the readiness gate through which Cluster API learns that a new node counts.
const gateCondition = "SimmerAdmitted"

var (
	coreAPI                 = schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}
	clusterResource         = coreAPI.WithResource("clusters")
	deploymentResource      = coreAPI.WithResource("machinedeployments")
	machineSetResource      = coreAPI.WithResource("machinesets")
	machineResource         = coreAPI.WithResource("machines")
	kubeadmTemplateResource = schema.GroupVersionResource{
		Group:    "bootstrap.cluster.x-k8s.io",
		Version:  "v1beta2",
		Resource: "kubeadmconfigtemplates",
	}
	secretResource = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
)

type objectReference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// bootstrapRef is where a template's machines get their first-boot data.
type bootstrapRef struct {
	ConfigRef      objectReference `json:"configRef,omitzero"`
	DataSecretName string          `json:"dataSecretName,omitempty"`
}

func (b bootstrapRef) name() string { return cmp.Or(b.DataSecretName, b.ConfigRef.Name) }

func (b bootstrapRef) isSecret() bool { return b.DataSecretName != "" }

func (b bootstrapRef) String() string {
	if b.isSecret() {
		return "the Secret " + b.DataSecretName
	}
	return "the " + b.ConfigRef.Kind + " " + b.ConfigRef.Name
}

// rolloutFields holds the fields of a template whose change makes Cluster API replace machines.
type rolloutFields struct {
	Bootstrap         bootstrapRef    `json:"bootstrap"`
	InfrastructureRef objectReference `json:"infrastructureRef"`
	Version           string          `json:"version"`
	FailureDomain     string          `json:"failureDomain"`
}

type readinessGate struct {
	ConditionType string `json:"conditionType"`
	Polarity      string `json:"polarity,omitempty"`
}

type machineTemplate struct {
	Spec struct {
		rolloutFields
		ReadinessGates []readinessGate `json:"readinessGates"`
		Deletion       struct {
			NodeDrainTimeoutSeconds int `json:"nodeDrainTimeoutSeconds"`
		} `json:"deletion"`
	} `json:"spec"`
}

type rolloutStrategy struct {
	Type          string `json:"type"`
	RollingUpdate struct {
		MaxSurge       intstr.IntOrString `json:"maxSurge"`
		MaxUnavailable intstr.IntOrString `json:"maxUnavailable"`
	} `json:"rollingUpdate"`
}

type conditions []metav1.Condition

func (c conditions) isTrue(kind string) bool { return meta.IsStatusConditionTrue(c, kind) }

// message returns on one line what the first of these conditions says that says anything.
func (c conditions) message(kinds ...string) string {
	for _, kind := range kinds {
		if condition := meta.FindStatusCondition(c, kind); condition != nil && condition.Message != "" {
			return strings.Join(strings.Fields(strings.ReplaceAll(condition.Message, "* ", "")), " ")
		}
	}
	return ""
}

type cluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Paused bool `json:"paused"`
	} `json:"spec"`
}

type machineDeployment struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterName string          `json:"clusterName"`
		Replicas    int             `json:"replicas"`
		Paused      bool            `json:"paused"`
		Template    machineTemplate `json:"template"`
		Rollout     struct {
			After    metav1.Time     `json:"after"`
			Strategy rolloutStrategy `json:"strategy"`
		} `json:"rollout"`
	} `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

func (d *machineDeployment) bootstrap() bootstrapRef { return d.Spec.Template.Spec.Bootstrap }

type machineSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Template machineTemplate `json:"template"`
	} `json:"spec"`
}

func (s *machineSet) bootstrap() bootstrapRef { return s.Spec.Template.Spec.Bootstrap }

type machine struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

func (m *machine) nodeName() string { return m.Status.NodeRef.Name }

func (m *machine) deleting() bool { return m.DeletionTimestamp != nil }

// decode keeps of an object what T has fields for.
func decode[T any](object *unstructured.Unstructured) (*T, error) {
	object.SetManagedFields(nil)
	kept := new(T)
	data, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, kept)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return kept, nil
}
