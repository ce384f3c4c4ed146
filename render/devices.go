package render

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	"k8s.io/utils/ptr"
)

// device is one of Ignition's storage types, which are read by reflection.
type device any

// storageDevices gives the disks, arrays, filesystems and LUKS volumes by key.
func storageDevices(config *types.Config) map[Key]device {
	devices := map[Key]device{}
	for _, disk := range config.Storage.Disks {
		devices[newKey(KindDisk, disk.Device)] = disk
	}
	for _, array := range config.Storage.Raid {
		devices[newKey(KindRAID, array.Name)] = array
	}
	for _, filesystem := range config.Storage.Filesystems {
		devices[newKey(KindFilesystem, filesystem.Device)] = filesystem
	}
	for _, volume := range config.Storage.Luks {
		devices[newKey(KindLUKS, volume.Name)] = volume
	}
	return devices
}

// flatten describes a device as "field: value" lines under Ignition's own field
// names, without defaults, so that the lines do not depend on the spec version.
func flatten(name string, value reflect.Value, data map[inlineKey][]byte) []string {
	if resource, ok := value.Interface().(types.Resource); ok && resource.Source != nil {
		if isInline(resource) {
			// This is a disk's key. Neither a plan nor a running node has any use for it.
			return []string{fmt.Sprintf("%s: %.8x", name, sha256.Sum256(data[resource.Source]))}
		}
		return []string{fmt.Sprintf("%s: %s %s", name, *resource.Source, ptr.Deref(resource.Verification.Hash, ""))}
	}
	var lines []string
	switch value.Kind() {
	case reflect.Struct:
		for _, field := range sortedFields(value.Type()) {
			fieldName := strings.TrimPrefix(name+"."+jsonName(field), ".")
			lines = append(lines, flatten(fieldName, value.FieldByIndex(field.Index), data)...)
		}
	case reflect.Slice:
		for i := range value.Len() {
			lines = append(lines, flatten(fmt.Sprintf("%s[%d]", name, i), value.Index(i), data)...)
		}
	case reflect.Pointer:
		if !value.IsNil() && !isDefault(name, value.Elem()) {
			lines = []string{fmt.Sprintf("%s: %v", name, value.Elem())}
		}
	default:
		if !value.IsZero() {
			lines = []string{fmt.Sprintf("%s: %v", name, value)}
		}
	}
	return lines
}

func isDefault(name string, value reflect.Value) bool {
	if strings.HasSuffix(name, "shouldExist") {
		return value.Bool()
	}
	// A size or start of 0 means "as far as it goes", which unset does not.
	return value.IsZero() && value.Kind() != reflect.Int
}

func sortedFields(t reflect.Type) []reflect.StructField {
	return slices.SortedFunc(t.Fields(), func(a, b reflect.StructField) int {
		return strings.Compare(jsonName(a), jsonName(b))
	})
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
