package policy

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

func TestSchemaHasTheFieldsOfTheTypes(t *testing.T) {
	root, err := jsonschema.NewCompiler().Compile("../schema/simmer.schema.json")
	require.NoError(t, err)
	assertDescribes(t, "document", root, reflect.TypeFor[object[struct{}]]())
	assertDescribes(t, "Pool", root.Then.Properties["spec"], reflect.TypeFor[poolSpec]())
	assertDescribes(t, "DisruptionPolicy", root.Else.Properties["spec"], reflect.TypeFor[policySpec]())
}

func assertDescribes(t *testing.T, path string, schema *jsonschema.Schema, goType reflect.Type) {
	if strings.HasPrefix(goType.Name(), "At[") {
		goType = goType.Field(0).Type
	}
	items := schema.Items2020
	for schema.Ref != nil {
		schema = schema.Ref
	}
	switch parser, parses := reflect.New(goType).Interface().(encoding.TextUnmarshaler); {
	case parses && schema.Enum != nil:
		var names []string
		for _, value := range schema.Enum.Values {
			names = append(names, value.(string))
		}
		assert.EqualError(t, parser.UnmarshalText(nil), `"" is not supported; use one of `+strings.Join(names, ", "), path)
	case goType.Kind() == reflect.Slice:
		require.NotNil(t, items, path)
		assertDescribes(t, path+"[]", items, goType.Elem())
	case goType.Kind() == reflect.Struct && !parses:
		fields := map[string]reflect.Type{}
		for _, field := range reflect.VisibleFields(goType) {
			// A field that takes any value is a reserved name, which the schema must refuse.
			if name := field.Tag.Get("yaml"); name != "" && field.Type != reflect.TypeFor[yamldoc.Node]() {
				fields[name] = field.Type
			}
		}
		require.Equal(t, slices.Sorted(maps.Keys(fields)), slices.Sorted(maps.Keys(schema.Properties)), path)
		for name, property := range schema.Properties {
			assert.Equal(t, false, schema.AdditionalProperties, path)
			assert.NotEmpty(t, property.Description, path+"."+name)
			assertDescribes(t, path+"."+name, property, fields[name])
		}
	}
}
