package sources

// Origin returns the address of the remote "origin", or "" if the repository names none. It may hold a credential.
func (c *Checkout) Origin() string { return c.config.Text("remote.origin.url") }
