// receiver ADDRESS runs the OpenTelemetry Collector's OTLP receiver, and prints the profiles that it decodes as folded
// stacks: type=TYPE/UNIT;ATTRIBUTE=VALUE;...;--;outermost;...;leaf VALUE
// The attributes are those of the resource and the sample, and then FILE:ATTRIBUTE=VALUE for the stack's mappings.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

type dictionary struct{ pprofile.ProfilesDictionary }

func (d dictionary) text(index int32) string { return d.StringTable().At(int(index)) }

func (d dictionary) attributes(prefix string, indices pcommon.Int32Slice) (pairs []string) {
	for _, index := range indices.All() {
		attribute := d.AttributeTable().At(int(index))
		pairs = append(pairs, prefix+d.text(attribute.KeyStrindex())+"="+attribute.Value().AsString())
	}
	return pairs
}

func (d dictionary) startsWithZeroValues() bool {
	return d.text(0) == "" && d.LinkTable().Len() == 1 && d.StackTable().At(0).Equal(pprofile.NewStack()) &&
		d.MappingTable().At(0).Equal(pprofile.NewMapping()) && d.LocationTable().At(0).Equal(pprofile.NewLocation()) &&
		d.FunctionTable().At(0).Equal(pprofile.NewFunction()) &&
		d.AttributeTable().At(0).Equal(pprofile.NewKeyValueAndUnit())
}

func (d dictionary) fold(head []string, sample pprofile.Sample) string {
	head = slices.Concat(head, d.attributes("", sample.AttributeIndices()))
	var frames []string
	for _, index := range d.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
		location := d.LocationTable().At(int(index))
		mapping := d.MappingTable().At(int(location.MappingIndex()))
		head = append(head, d.attributes(d.text(mapping.FilenameStrindex())+":", mapping.AttributeIndices())...)
		for _, line := range location.Lines().All() {
			frames = append(frames, d.text(d.FunctionTable().At(int(line.FunctionIndex())).NameStrindex()))
		}
	}
	slices.Reverse(frames)
	return fmt.Sprintln(strings.Join(slices.Concat(head, []string{"--"}, frames), ";"), sample.Values().At(0))
}

func consume(_ context.Context, profiles pprofile.Profiles) error {
	d := dictionary{profiles.Dictionary()}
	if !d.startsWithZeroValues() {
		log.Fatal("a table does not start with its zero value")
	}
	var out strings.Builder
	for _, resource := range profiles.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				if profile.ProfileID().IsEmpty() || profile.Time() == 0 {
					log.Fatal("a profile has no id or no time")
				}
				kind := profile.SampleType()
				head := []string{"type=" + d.text(kind.TypeStrindex()) + "/" + d.text(kind.UnitStrindex())}
				for key, value := range resource.Resource().Attributes().All() {
					head = append(head, key+"="+value.AsString())
				}
				for _, sample := range profile.Samples().All() {
					out.WriteString(d.fold(head, sample))
				}
			}
		}
	}
	_, err := os.Stdout.WriteString(out.String())
	return err
}

type host struct{}

func (host) GetExtensions() map[component.ID]component.Component { return nil }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": os.Args[1]}).Unmarshal(config))
	consumer, err := xconsumer.NewProfiles(consume)
	check(err)
	receiver, err := factory.CreateProfiles(context.Background(), receivertest.NewNopSettings(factory.Type()), config, consumer)
	check(err)
	check(receiver.Start(context.Background(), host{}))
	log.Print("listening")
	select {}
}
