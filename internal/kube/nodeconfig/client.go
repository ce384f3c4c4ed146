package nodeconfig

import (
	"encoding/json"
	"fmt"

	"github.com/simmer-gitops/simmer/internal/kube/informer"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Client reads and writes NodeConfigs, with the methods of any typed client.
type Client struct {
	*gentype.ClientWithList[*NodeConfig, *List]
}

// NewClient does no I/O.
func NewClient(config *rest.Config) (*Client, error) {
	version := schema.GroupVersion{Group: "simmer.dev", Version: "v1"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(version, &NodeConfig{})
	scheme.AddKnownTypeWithName(version.WithKind("NodeConfigList"), &List{})
	metav1.AddToGroupVersion(scheme, version)

	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &version
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{gentype.NewClientWithList("nodeconfigs", client, runtime.NewParameterCodec(scheme), "",
		func() *NodeConfig { return &NodeConfig{} }, func() *List { return &List{} })}, nil
}

// ListWatch returns the source of an informer of one node's NodeConfig, or of all if name is "".
func (c *Client) ListWatch(name string) *cache.ListWatch {
	var selector informer.Selector
	if name != "" {
		selector.Fields = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	}
	return informer.ListWatch(c, selector)
}

// DeepCopy returns a copy that shares nothing.
func (n *NodeConfig) DeepCopy() *NodeConfig { return clone(n) }

// DeepCopyObject makes a NodeConfig a runtime.Object.
func (n *NodeConfig) DeepCopyObject() runtime.Object { return clone(n) }

// DeepCopyObject makes a List a runtime.Object.
func (l *List) DeepCopyObject() runtime.Object { return clone(l) }

// clone goes by way of JSON, which is all that these types are, so that no field can be forgotten.
func clone[T any](original *T) *T {
	copied := new(T)
	data, err := json.Marshal(original)
	if err == nil {
		err = json.Unmarshal(data, copied)
	}
	if err != nil {
		panic(fmt.Sprintf("copying a %T: %v", original, err))
	}
	return copied
}
