type: temperature_anomaly
data: {temperature: 28, location: office}
