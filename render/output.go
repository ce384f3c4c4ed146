package render

type provisioning struct{}
