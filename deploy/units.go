// Package deploy holds the systemd units of the folder host, so that `simmer install` writes those same ones.
package deploy

import _ "embed" // for the units

// HostService is simmer.service.
//
//go:embed host/simmer.service
var HostService string

// HostSettleService is simmer-settle.service.
//
//go:embed host/simmer-settle.service
var HostSettleService string
