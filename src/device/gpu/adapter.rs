//! Selecting one of the system's graphics adapters.

use wgpu::{Adapter, Backends, DeviceType, Instance, InstanceDescriptor, InstanceFlags};

use crate::error::{Error, Result};

/// Returns the adapter whose name contains `requested_name`, or else the best hardware adapter.
pub(super) fn select_adapter(requested_name: Option<&str>) -> Result<Adapter> {
    let descriptor = InstanceDescriptor {
        backends: Backends::PRIMARY,
        flags: InstanceFlags::empty(),
        ..InstanceDescriptor::new_without_display_handle()
    };
    let instance = Instance::new(descriptor);
    let adapters = pollster::block_on(instance.enumerate_adapters(Backends::PRIMARY));
    let eligible = adapters.iter().filter(|adapter| {
        let info = adapter.get_info();
        match requested_name {
            Some(name) => info.name.to_lowercase().contains(&name.to_lowercase()),
            None => info.device_type != DeviceType::Cpu,
        }
    });
    let best =
        eligible.min_by_key(|adapter| adapter.get_info().device_type != DeviceType::DiscreteGpu);
    best.cloned().ok_or_else(|| Error::device(describe_failure(&adapters, requested_name)))
}

fn describe_failure(adapters: &[Adapter], requested_name: Option<&str>) -> String {
    let names: Vec<_> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
    match requested_name {
        _ if names.is_empty() => {
            "no GPU with a Vulkan, Metal or DirectX 12 driver was found".to_owned()
        }
        Some(name) => format!("no adapter name contains {name:?}; the adapters are {names:?}"),
        None => format!(
            "no GPU was found, only the software drivers {names:?}; \
             set SHAPEDB_GPU to a driver's name to use it"
        ),
    }
}
