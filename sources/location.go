package sources

import "strings"

// Location is where a repository is. It holds no credential.
type Location struct {
	// Name is the address as errors show it. For a local repository it is an absolute path.
	Name string
	// Protocol is "file", "http", "https" or "ssh".
	Protocol string
	Host     string
	Port     int
}

// Locate reads an address of the kinds that Options.URL takes.
func Locate(url string) (Location, error) {
	addr, err := parseAddress(url)
	if err != nil {
		return Location{}, err
	}
	location := Location{
		Name:     addr.name,
		Protocol: addr.endpoint.Protocol,
		Host:     strings.ToLower(addr.endpoint.Host),
		Port:     addr.endpoint.Port,
	}
	if location.Port == 0 {
		location.Port = map[string]int{"http": 80, "https": 443}[location.Protocol]
	}
	return location, nil
}

// SameServer reports whether a credential for one of the repositories would go to the same place for the other.
func (l Location) SameServer(other Location) bool {
	return l.Protocol == other.Protocol && l.Host == other.Host && l.Port == other.Port
}
