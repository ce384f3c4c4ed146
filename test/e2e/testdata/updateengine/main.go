// Command updateengine stands in for Flatcar's update_engine on the system bus. It has an update ready while the file
// /run/update_engine_autoupdate_completed exists, and names the version in /var/next-version.
package main

import (
	"log"
	"os"
	"strings"

	"github.com/godbus/dbus/v5"
)

type manager struct{}

func (manager) GetStatus() (lastChecked int64, progress float64, operation, version string, size int64, _ *dbus.Error) {
	if _, err := os.Stat("/run/update_engine_autoupdate_completed"); err != nil {
		return 0, 0, "UPDATE_STATUS_IDLE", "0.0.0", 0, nil
	}
	next, err := os.ReadFile("/var/next-version")
	if err != nil {
		return 0, 0, "", "", 0, dbus.MakeFailedError(err)
	}
	return 1, 0, "UPDATE_STATUS_UPDATED_NEED_REBOOT", strings.TrimSpace(string(next)), 1, nil
}

func main() {
	conn, err := dbus.ConnectSystemBus()
	if err == nil {
		err = conn.Export(manager{}, "/com/coreos/update1", "com.coreos.update1.Manager")
	}
	if err == nil {
		_, err = conn.RequestName("com.coreos.update1", dbus.NameFlagDoNotQueue)
	}
	if err != nil {
		log.Fatal(err)
	}
	<-conn.Context().Done()
}
