//! The serial sensors on a real port: a pseudo-terminal, with the test at the chip's end.

use super::Sensor;
use crate::Board;
use rustix::pty::{self, OpenptFlags};
use std::fs::File;
use std::io::{Read, Write};
use std::time::Duration;

fn attach(kind: &str) -> (Sensor, File) {
    let chip = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&chip).and_then(|()| pty::unlockpt(&chip)).unwrap();
    let mut sensor = Sensor::new("it", kind, &Board::real()).unwrap();
    sensor.port = pty::ptsname(&chip, Vec::new()).unwrap().to_str().unwrap().into();
    (sensor, chip.into())
}

fn co2(answer: &[u8]) -> Result<Vec<f64>, String> {
    let (sensor, mut chip) = attach("mh-z19b");
    let (measuring, mut request) = (std::thread::spawn(move || sensor.measure(&mut None)), [0; 9]);
    chip.read_exact(&mut request).unwrap();
    assert_eq!(request, [0xff, 0x01, 0x86, 0, 0, 0, 0, 0, 0x79]);
    chip.write_all(answer).unwrap();
    measuring.join().unwrap()
}

/// A receiver repeats itself, and does not wait to be asked.
fn fix(sentences: &str) -> Result<Vec<f64>, String> {
    let (sensor, mut chip) = attach("gps");
    let measuring = std::thread::spawn(move || sensor.measure(&mut None));
    while !measuring.is_finished() {
        let _ = chip.write_all(sentences.as_bytes());
        std::thread::sleep(Duration::from_millis(50));
    }
    measuring.join().unwrap()
}

#[test]
fn an_mh_z19b_gives_its_manuals_value_through_noise_and_its_checksum_counts() {
    assert_eq!(co2(&[0x0d, 0xff, 0xff, 0x86, 0x02, 0x20, 0, 0, 0, 0, 0x58]).unwrap(), [544.0]);
    assert!(co2(&[0xff, 0x86, 0x02, 0x21, 0, 0, 0, 0, 0x58]).unwrap_err().contains("wrong checksum"));
}

#[test]
fn half_a_frame_is_no_reading() {
    assert!(co2(&[0xff, 0x86, 0x02]).unwrap_err().contains("no whole answer"));
}

#[test]
fn a_gps_gives_its_fix_or_says_that_it_has_none() {
    let place = fix("é,junk\r\n$GPGGA,123519,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,*47\r\n").unwrap();
    for (value, wanted) in place.iter().zip([48.1173, 11.516_667, 545.4, 8.0]) {
        assert!((value - wanted).abs() < 1e-4, "{place:?}");
    }
    assert!(fix("$GPGGA,,,,,,0,00,99.99,,,,,,*48\r\n").unwrap_err().contains("no fix"));
}

#[test]
fn a_sentence_with_a_wrong_checksum_is_no_fix() {
    let refusal = fix("$GPGGA,123519,4807.039,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,*47\r\n").unwrap_err();
    assert!(refusal.contains("wrong checksum"), "{refusal}");
}
