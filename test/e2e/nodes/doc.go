// Package nodes tests the manifests and the image on nodes with real kubelets.
package nodes
