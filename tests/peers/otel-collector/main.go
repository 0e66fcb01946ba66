// The smallest OpenTelemetry collector that takes profiles: OTLP in, and OTLP over HTTP out. It has
// no telemetry of its own, and so opens no port but its receiver's.
package main

import (
	"log"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry"
)

func factories() (result otelcol.Factories, err error) {
	result.Telemetry = telemetry.NewFactory(func() component.Config { return &struct{}{} })
	if result.Receivers, err = otelcol.MakeFactoryMap(otlpreceiver.NewFactory()); err != nil {
		return result, err
	}
	result.Exporters, err = otelcol.MakeFactoryMap(otlphttpexporter.NewFactory())
	return result, err
}

func main() {
	settings := otelcol.CollectorSettings{Factories: factories}
	settings.BuildInfo.Command = "otel-collector"
	settings.ConfigProviderSettings.ResolverSettings.ProviderFactories = []confmap.ProviderFactory{
		fileprovider.NewFactory(),
	}
	settings.ConfigProviderSettings.ResolverSettings.DefaultScheme = "file"
	if err := otelcol.NewCommand(settings).Execute(); err != nil {
		log.Fatal(err)
	}
}
