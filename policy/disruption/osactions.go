package disruption

// The types of action that make a file of the OS take effect where no unit can. Only inference gives them.
const (
	// ApplySysctls sets the kernel parameters that a file of sysctl.d names, and no others.
	ApplySysctls ActionType = "ApplySysctls"
	// CreateTmpfiles creates what a file of tmpfiles.d declares.
	CreateTmpfiles ActionType = "CreateTmpfiles"
	// UpdateCATrust rebuilds the bundles of trusted certificate authorities.
	UpdateCATrust ActionType = "UpdateCATrust"
	// TriggerUdev has udev read its rules again, and apply them to the devices that are there.
	TriggerUdev ActionType = "TriggerUdev"
	// SetHostname gives the kernel the name in /etc/hostname.
	SetHostname ActionType = "SetHostname"
	// ResetPlatformChrony has CoreOS choose again between /etc/chrony.conf and the time source of its platform.
	ResetPlatformChrony ActionType = "ResetPlatformChrony"
)

// OnPath reports whether an action of this type names a file.
func (t ActionType) OnPath() bool { return t == ApplySysctls || t == CreateTmpfiles }
