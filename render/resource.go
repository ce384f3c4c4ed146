package render

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	"github.com/vincent-petithory/dataurl"
	"k8s.io/utils/ptr"
)

// inlineKey identifies an inline resource: the merge keeps the pointer to its source.
type inlineKey = *string

func isInline(resource types.Resource) bool {
	source := ptr.Deref(resource.Source, "")
	return source == "" || strings.HasPrefix(source, "data:")
}

// inlineResources yields the resources of a fragment that are data URLs, each with what it belongs to.
func (f *parsedConfig) inlineResources(yield func(Key, types.Resource) bool) {
	each := func(key Key, resources ...types.Resource) bool {
		for _, resource := range resources {
			if resource.Source != nil && isInline(resource) && !yield(key, resource) {
				return false
			}
		}
		return true
	}
	more := each(Key{Name: "certificate_authorities"}, f.config.Ignition.Security.TLS.CertificateAuthorities...)
	for _, file := range f.config.Storage.Files {
		key := newKey(KindFile, file.Path)
		more = more && each(key, file.Contents) && each(key, file.Append...)
	}
	for _, volume := range f.config.Storage.Luks {
		more = more && each(newKey(KindLUKS, volume.Name), volume.KeyFile)
	}
}

// decodeInline decodes the data URLs of a fragment, and reports whether all were valid.
// In an Ignition source it fills them too, before a download of a merged config needs a certificate authority.
func (c *compilation) decodeInline(f *parsedConfig) bool {
	f.data = map[inlineKey][]byte{}
	for key, resource := range f.inlineResources {
		part, err := c.decodePart(resource, f.held)
		if err != nil {
			c.fail(f.origin(key), fmt.Errorf("%s: %w", key.Name, err))
			return false
		}
		if f.isIgnitionSource {
			part.Data = c.fillEncoded(part.Data, f.origin(key))
		}
		f.data[resource.Source] = part.Data
	}
	return true
}

func (c *compilation) decodePart(resource types.Resource, held map[string][]byte) (Part, error) {
	if !isInline(resource) {
		return Part{Remote: remoteOf(resource)}, nil
	}
	if ptr.Deref(resource.Source, "") == "" {
		return Part{}, nil
	}
	decoded, err := dataurl.DecodeString(*resource.Source)
	if err != nil {
		return Part{}, errors.New("the data URL is not valid")
	}
	data, isHeld := held[string(decoded.Data)]
	if !isHeld {
		data = decoded.Data
	}
	data, err = c.unpack(data, resource)
	return Part{Data: data}, err
}

// unpack decompresses a resource's bytes and checks them against its hash.
func (c *compilation) unpack(data []byte, resource types.Resource) ([]byte, error) {
	if ptr.Deref(resource.Compression, "") == "gzip" {
		var err error
		data, err = c.gunzip(data)
		if err != nil {
			return nil, err
		}
	}
	if want := strings.ToLower(ptr.Deref(resource.Verification.Hash, "")); want != "" &&
		want != fmt.Sprintf("sha256-%x", sha256.Sum256(data)) && want != fmt.Sprintf("sha512-%x", sha512.Sum512(data)) {
		return nil, errors.New("the contents do not match verification.hash")
	}
	return data, nil
}

// gunzip measures the output before it keeps any, so that a bomb costs no memory.
func (c *compilation) gunzip(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	var size int64
	if err == nil {
		size, err = io.Copy(io.Discard, io.LimitReader(reader, maxContent+1))
	}
	// What is refused counts too, or many bombs would take long.
	switch over := c.spend(0, int(size)); {
	case over != nil:
		return nil, over
	case err != nil:
		return nil, fmt.Errorf("the contents are declared as gzip, but are not: %w", err)
	case size > maxContent:
		return nil, fmt.Errorf(
			"decompressed, the contents are larger than the limit of %d MiB; serve the file over https", maxContent>>20)
	}
	if err := reader.Reset(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	plain := make([]byte, size)
	_, err = io.ReadFull(reader, plain)
	return plain, err
}

func remoteOf(resource types.Resource) *Remote {
	remote := &Remote{
		URL:  *resource.Source,
		Gzip: ptr.Deref(resource.Compression, "") == "gzip",
		Hash: strings.ToLower(ptr.Deref(resource.Verification.Hash, "")),
	}
	for _, header := range resource.HTTPHeaders {
		if header.Value != nil {
			remote.Headers = append(remote.Headers, Header{header.Name, *header.Value})
		}
	}
	return remote
}

// partsOf lists resources as parts, without the empty ones.
func partsOf(resources []types.Resource, data map[inlineKey][]byte) []Part {
	var parts []Part
	for _, resource := range resources {
		switch inline := data[resource.Source]; {
		case !isInline(resource):
			parts = append(parts, Part{Remote: remoteOf(resource)})
		case len(inline) > 0:
			parts = append(parts, Part{Data: inline})
		}
	}
	return parts
}

// joinData makes one part of each run of parts that are not remote.
func joinData(parts []Part) []Part {
	var joined []Part
	for _, part := range parts {
		if last := len(joined) - 1; last >= 0 && joined[last].Remote == nil && part.Remote == nil {
			joined[last].Data = append(joined[last].Data, part.Data...)
			continue
		}
		// Other pools share these bytes, so an append must copy them.
		part.Data = slices.Clip(part.Data)
		joined = append(joined, part)
	}
	return joined
}

func networkOf(settings types.Ignition, data map[inlineKey][]byte) Network {
	network := Network{
		HTTPProxy:  ptr.Deref(settings.Proxy.HTTPProxy, ""),
		HTTPSProxy: ptr.Deref(settings.Proxy.HTTPSProxy, ""),
	}
	for _, host := range settings.Proxy.NoProxy {
		network.NoProxy = append(network.NoProxy, string(host))
	}
	for _, authority := range settings.Security.TLS.CertificateAuthorities {
		network.CertificateAuthorities = append(network.CertificateAuthorities, partsOf([]types.Resource{authority}, data)...)
	}
	return network
}
