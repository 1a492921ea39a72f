//! What `CUDA_VISIBLE_DEVICES` selects, by the rules of the CUDA Programming Guide.

use firstcall_report::DeviceSelection;

/// `uuids` has one entry for each GPU that NVML lists. `None` where that is too little to tell.
pub(crate) fn device_selection(value: &str, uuids: &[Option<&str>]) -> Option<DeviceSelection> {
    let entries: Vec<&str> = value.split(',').map(str::trim).collect();
    let first = entries[0];
    let digits = &first[..first
        .find(|c: char| !c.is_ascii_digit())
        .unwrap_or(first.len())];
    let matches = match (digits.parse::<usize>(), first.strip_prefix("GPU-")) {
        (Ok(_), _) | (_, Some(_)) if uuids.is_empty() => return None,
        (Ok(number), _) => number < uuids.len(),
        (_, Some(start)) => {
            let start = start.replace('-', "").to_ascii_lowercase();
            uuids
                .iter()
                .any(|uuid| uuid.is_none_or(|uuid| uuid.starts_with(&start)))
        }
        _ if first.starts_with("MIG-") => return None,
        _ => false,
    };
    let repeated = (1..entries.len()).any(|at| entries[..at].contains(&entries[at]));
    Some(if !matches {
        DeviceSelection::NoMatch
    } else if repeated {
        DeviceSelection::Repeated
    } else {
        DeviceSelection::Valid
    })
}

#[cfg(test)]
mod tests {
    use super::device_selection;
    use firstcall_report::DeviceSelection::{NoMatch, Repeated, Valid};

    #[test]
    fn values_are_read_as_cuda_reads_them() {
        let gpus = [Some("8932f937aa"), Some("00000001bb")];
        for (value, selection) in [
            ("0", Some(Valid)),
            ("1, 0", Some(Valid)),
            ("0,7", Some(Valid)),
            ("GPU-8932F937", Some(Valid)),
            ("2", Some(NoMatch)),
            ("-1", Some(NoMatch)),
            ("\"0\"", Some(NoMatch)),
            ("all", Some(NoMatch)),
            ("GPU-dead", Some(NoMatch)),
            ("0,1,0", Some(Repeated)),
            ("MIG-1234", None),
        ] {
            assert_eq!(device_selection(value, &gpus), selection, "{value}");
        }
        assert_eq!(device_selection("0", &[]), None);
    }
}
