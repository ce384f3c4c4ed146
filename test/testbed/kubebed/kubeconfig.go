//go:build linux

package kubebed

import (
	"crypto/rand"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const credentialLife = 24 * time.Hour

// ServiceAccountKubeconfig returns the path of a kubeconfig for a service account that exists.
func (c *Cluster) ServiceAccountKubeconfig(namespace, name string) string {
	c.t.Helper()
	return c.tokenKubeconfig(namespace, name, nil)
}

// PodKubeconfig returns the path of a kubeconfig with a token like the pod's own:
// it names the pod's node, and stops working when the pod is gone.
func (c *Cluster) PodKubeconfig(pod *corev1.Pod) string {
	c.t.Helper()
	return c.tokenKubeconfig(pod.Namespace, pod.Spec.ServiceAccountName,
		&authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
}

// NodeKubeconfig returns the path of a kubeconfig for a service account, with a token that is bound to a Node.
func (c *Cluster) NodeKubeconfig(namespace, account, node string) string {
	c.t.Helper()
	boundTo := &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node}
	return c.tokenKubeconfig(namespace, account, boundTo)
}

// ConfigFrom reads a kubeconfig. Clients made from the result are not rate limited.
func (c *Cluster) ConfigFrom(kubeconfig string) *rest.Config {
	c.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(c.t, err)
	config.QPS = -1
	return config
}

func (c *Cluster) tokenKubeconfig(namespace, account string, boundTo *authenticationv1.BoundObjectReference) string {
	c.t.Helper()
	wanted := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(credentialLife.Seconds())),
		BoundObjectRef:    boundTo,
	}}
	accounts := c.Client.CoreV1().ServiceAccounts(namespace)
	request, err := accounts.CreateToken(c.ctx, account, wanted, metav1.CreateOptions{})
	require.NoError(c.t, err)
	user := &clientcmdapi.AuthInfo{Token: request.Status.Token}
	return c.writeFile(rand.Text()+".kubeconfig", c.kubeconfig(c.addresses.outside, namespace, user))
}

func (c *Cluster) kubeconfig(server, namespace string, user *clientcmdapi.AuthInfo) []byte {
	c.t.Helper()
	const name = "test"
	cluster := &clientcmdapi.Cluster{Server: "https://" + server, CertificateAuthorityData: c.authority.certPEM}
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	})
	require.NoError(c.t, err)
	return content
}

func (i identity) user() *clientcmdapi.AuthInfo {
	return &clientcmdapi.AuthInfo{ClientCertificateData: i.certPEM, ClientKeyData: i.keyPEM}
}
