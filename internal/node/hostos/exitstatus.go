//go:build linux

package hostos

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// failure describes how a unit has failed, in systemd's own words, or is "".
func (p properties) failure() string {
	if load := property[string](p, "LoadState"); load == "bad-setting" || load == "error" {
		return "the unit does not load: " + load
	}
	result := property[string](p, "Result")
	status := property[int32](p, "ExecMainStatus")
	switch {
	case result == "success" || result == "exec-condition":
		return ""
	case status == 0:
		return result
	case result == "exit-code":
		return fmt.Sprintf("%s, status %d%s", result, status, exitStatusSuffix(status))
	case result == "signal" || result == "core-dump":
		return fmt.Sprintf("%s, %s", result, unix.SignalName(syscall.Signal(status)))
	default:
		return result
	}
}

// exitStatusSuffix names the common statuses with which systemd itself fails to start a program; see systemd.exec(5).
func exitStatusSuffix(status int32) string {
	return map[int32]string{
		200: "/CHDIR",
		203: "/EXEC",
		216: "/GROUP",
		217: "/USER",
		226: "/NAMESPACE",
		229: "/SELINUX_CONTEXT",
		243: "/CREDENTIALS",
	}[status]
}
