package render

// SecretPlace is where the value of a secret stood in a text when a machine was provisioned.
type SecretPlace struct {
	Name     string
	At, Size int
}

// Holds reports whether a text has exactly that value in the place.
func (p SecretPlace) Holds(text []byte, value Secret) bool {
	return p.At+p.Size <= len(text) && string(text[p.At:p.At+p.Size]) == string(value)
}

// SecretPlaces yields the entries that were provisioned with secrets in their texts. Those texts are blank.
func (s *Stamp) SecretPlaces(yield func(*Entry, []SecretPlace) bool) {
	for _, stamped := range s.Entries {
		var places []SecretPlace
		for _, text := range stamped.Texts {
			for _, fill := range text.Fills {
				if fill.Name != nodeName {
					places = append(places, SecretPlace(fill))
				}
			}
		}
		if len(places) == 0 {
			continue
		}
		// The stamp has each value that its entries still use.
		filled, _ := (&Config{Secrets: s.Secrets}).Fill(&stamped.Entry, s.Node)
		if !yield(&filled, places) {
			return
		}
	}
}
