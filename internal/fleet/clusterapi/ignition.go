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

// buildSecretData has Ignition itself merge the two at first boot, so each keeps its own
// spec version. The pool's config comes last: where both set a thing, it wins.
func buildSecretData(from bootstrapRef, join, config []byte) (bootstrapObjects, error) {
	if ignitionVersion(join) == "" {
		return bootstrapObjects{}, incompatiblef(
			"%s holds no Ignition config under the key value, so the pool's cannot be added to it", from)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, config); err != nil {
		return bootstrapObjects{}, err
	}
	value, err := json.Marshal(jsonObject{"ignition": jsonObject{
		"version": ignitionVersion(config),
		"config":  jsonObject{"merge": []jsonObject{{"source": dataURL(join)}, {"source": dataURL(compact.Bytes())}}},
	}})
	return bootstrapObjects{secret: map[string][]byte{"value": value, "format": []byte("ignition")}}, err
}
