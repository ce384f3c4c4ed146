// Package twin tests that a live change equals a reboot.
//
// Two machines with real systemd and podman start on the same config. The live one takes each commit with no policy,
// and its twin by a reboot. Afterwards they must run the same, and on the live one nothing else may have been
// disturbed. The configs are made of parts, which know what a change touches without asking Simmer.
package twin
