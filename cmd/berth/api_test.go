package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An api is a set of lines, one for each thing that others may rely on.
type api map[string]bool

func (a api) add(words ...string) { a[strings.TrimSpace(strings.Join(words, " "))] = true }

// addCommand takes the hidden ones too: units, ssh configs and other releases of Berth run them.
func (a api) addCommand(cmd *cobra.Command) {
	a.add(cmd.CommandPath())
	for _, alias := range cmd.Aliases {
		a.add(cmd.Parent().CommandPath(), alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if a.add(cmd.CommandPath(), "--"+f.Name); f.Shorthand != "" {
			a.add(cmd.CommandPath(), "-"+f.Shorthand)
		}
	})
	for _, below := range cmd.Commands() {
		a.addCommand(below)
	}
}

func (a api) addObject(o types.Object) {
	name := strings.TrimPrefix(o.Pkg().Path(), "berth/") + "." + o.Name()
	if _, isType := o.(*types.TypeName); !isType {
		a.add(name, spell(o.Type()))
		return
	}
	receiver := types.Type(types.NewPointer(o.Type()))
	switch underlying := o.Type().Underlying().(type) {
	case *types.Struct:
		a.add(name, "struct")
		a.addFields(name, underlying)
	case *types.Interface:
		a.add(name, "interface")
		receiver = o.Type()
	default:
		a.add(name, spell(underlying))
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			a.add(name+"."+method.Obj().Name(), spell(method.Type()))
		}
	}
}

func (a api) addFields(name string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if member, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ","); field.Exported() && member != "" {
			a.add(name+"."+field.Name(), spell(field.Type()), "json:"+member)
		} else if field.Exported() {
			a.add(name+"."+field.Name(), spell(field.Type()))
		}
		if promoted, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.addFields(name, promoted)
		}
	}
}

// spell leaves out the names of a function's parameters, which no caller relies on.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var all []*types.Var
			for v := range tuple.Variables() {
				all = append(all, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(all...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

func todaysAPI(t *testing.T) api {
	compiled := map[string]string{}
	for _, line := range goList(t, "{{.ImportPath}} {{.Export}}", "-export", "-deps", "berth/cmd/berth") {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	today := api{}
	for path := range compiled {
		if !strings.HasPrefix(path, "berth/") || strings.Contains(path, "/internal/") || path == "berth/cmd/berth" {
			continue
		}
		p, err := packages.Import(path)
		require.NoError(t, err)
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				today.addObject(p.Scope().Lookup(name))
			}
		}
	}
	today.addCommand(newApp().root())
	return today
}

func TestWhatWasPromisedIsStillThereAndWhatIsNewIsPromised(t *testing.T) {
	const path = "../../testdata/api.txt"
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	today, promised := todaysAPI(t), api{}
	var gone, added []string
	for line := range strings.Lines(string(text)) {
		if promised.add(line); !today[strings.TrimSpace(line)] {
			gone = append(gone, strings.TrimSpace(line))
		}
	}
	for line := range today {
		if !promised[line] {
			promised[line], added = true, append(added, line)
		}
	}
	assert.Empty(t, gone, "others may rely on these: keep them, and add what is new beside them")
	if *update {
		require.NoError(t, os.WriteFile(path, fmt.Appendln(nil, strings.Join(slices.Sorted(maps.Keys(promised)), "\n")), 0o644))
		return
	}
	assert.Empty(t, added, "unexport these, or promise them with `go test ./cmd/berth -update`")
}
