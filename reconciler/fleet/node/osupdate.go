package node

// OSStatus is what a machine that updates itself with update_engine, as Flatcar does, says of that.
type OSStatus struct {
	// Ready is the update that the next boot will start, if there is one.
	Ready *OSUpdate `json:"ready,omitempty"`
	// Failed is the last update that failed here. Unlike a Failure it outlasts later changes, until a retry is asked for.
	Failed *OSUpdate `json:"failed,omitempty"`
	// Locksmith is set while locksmithd can reboot the machine on its own.
	Locksmith bool `json:"locksmith,omitempty"`
}

// OSUpdate is a step from one version of the operating system to another.
type OSUpdate struct {
	From string `json:"from,omitempty"`
	// To is "" if it is not known. update_engine forgets it when it is restarted.
	To string `json:"to,omitempty"`
}

// String names the update in a sentence.
func (u OSUpdate) String() string {
	if u.To == "" {
		return "an OS update"
	}
	return "the OS update to " + u.To
}

// MayBe reports whether two updates lead to the same version, or nobody can tell that they do not.
func (u OSUpdate) MayBe(other OSUpdate) bool {
	return u.To == other.To || u.To == "" || other.To == ""
}
