package clusterapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
)

// ignitionVersion returns "" for what is not an Ignition config.
func ignitionVersion(config []byte) string {
	var head struct {
		Ignition struct {
			Version string `json:"version"`
		} `json:"ignition"`
	}
	if json.Unmarshal(config, &head) != nil {
		return ""
	}
	return head.Ignition.Version
}

func dataURL(data []byte) string { return "data:;base64," + base64.StdEncoding.EncodeToString(data) }

// packSecret has Ignition itself merge the two at first boot, so each keeps its own
// spec version. The pool's config comes last: where both set a thing, it wins.
func packSecret(from bootstrap, join, config []byte) (parcel, error) {
	if ignitionVersion(join) == "" {
		return parcel{}, unfitf("%s holds no Ignition config under the key value, so the pool's cannot be added to it", from)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, config); err != nil {
		return parcel{}, err
	}
	value, err := json.Marshal(document{"ignition": document{
		"version": ignitionVersion(config),
		"config":  document{"merge": []document{{"source": dataURL(join)}, {"source": dataURL(compact.Bytes())}}},
	}})
	return parcel{secret: map[string][]byte{"value": value, "format": []byte("ignition")}}, err
}
