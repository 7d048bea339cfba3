"""The NVML calls that tests may make on real hardware. Each only reads: add none that changes a device's state."""

import contextlib
import os

from .nvml import contents

DEVICE = object()

# `device_get_` and these, with the device alone.
STEADY = """
    accounting_buffer_size accounting_mode accounting_pids active_vgpus adaptive_clock_info_status
    adaptive_tgp_mode_info_v1 addressing_mode architecture attributes_v2 auto_boosted_clocks_enabled
    bank_remapper_status_v1 board_id board_part_number brand bridge_chip_info bus_type c2c_mode_info_v capabilities
    clk_mon_status compute_instance_id compute_mode conf_compute_mem_size_info conf_compute_protected_memory_usage
    cooler_info creatable_vgpus cuda_compute_capability default_ecc_mode display_active display_mode
    dram_encryption_mode driver_model_v2 ecc_mode encoder_sessions encoder_stats enforced_power_limit fbc_sessions
    fbc_stats gpc_clk_min_max_vf_offset gpc_clk_vf_offset gpu_fabric_info_v gpu_fabric_info_v4 gpu_instance_id
    gpu_max_pcie_link_generation gpu_operation_mode graphics_running_processes_v3 grid_licensable_features_v4
    gsp_firmware_mode host_vgpu_mode hostname_v1 index inforom_configuration_checksum inforom_image_version irq_num
    max_mig_device_count max_pcie_link_generation max_pcie_link_width mem_clk_min_max_vf_offset mem_clk_vf_offset
    memory_bus_width mig_mode min_max_fan_speed minor_number module_id mps_compute_running_processes_v3
    multi_gpu_board name num_fans num_gpu_cores numa_node_id nvlink_bw_mode nvlink_info nvlink_info_v3
    nvlink_supported_bw_modes pci_info_ext pci_info_v3 pcie_link_max_speed pdi performance_modes persistence_mode
    pgpu_metadata_string platform_info power_management_default_limit power_management_limit
    power_management_limit_constraints power_mizer_mode_v1 power_source remapped_rows remapped_rows_v2 repair_status
    retired_pages_pending_status row_remapper_histogram serial sram_ecc_error_status
    sram_unique_uncorrected_ecc_error_counts supported_clocks_event_reasons supported_event_types
    supported_memory_clocks supported_performance_states supported_vgpus unrepairable_memory_flag_v1 uuid
    vbios_version vgpu_heterogeneous_mode vgpu_scheduler_capabilities vgpu_scheduler_state vgpu_scheduler_state_v2
    virtualization_mode conf_compute_gpu_certificate nvlink_remap_table_info_v1
""".split()
CHANGING = """
    bar1_memory_info bbx_time_data_v1 compute_running_processes_v3 curr_pcie_link_generation curr_pcie_link_width
    current_clock_freqs current_clocks_event_reasons decoder_utilization dynamic_pstates_info encoder_utilization
    fan_speed gpu_uptime_v1 jpg_utilization last_bbx_flush_time margin_temperature memory_info_v2 ofa_utilization
    pcie_replay_counter pcie_speed performance_state power_state power_usage total_energy_consumption
    utilization_rates vgpu_instances_utilization_info vgpu_scheduler_log vgpu_scheduler_log_v2
    accounting_stats_v2 memory_limits_v1 nv_link_telemetry_samples_v1 nvlink_nvle_private_info_v1 vgpu_metadata
""".split()

# The same with more arguments.
STEADY_WITH = {
    "accounting_stats": (1,),
    "api_restriction": (0,),
    "clock_offsets": (0, 0),
    "cpu_affinity": (4,),
    "cpu_affinity_within_scope": (4, 0),
    "encoder_capacity": (0,),
    "fan_control_policy_v2": (0,),
    "gpu_instance_possible_placements_v2": (0,),
    "gpu_instance_profile_info_by_id_v": (0,),
    "gpu_instance_profile_info_v": (0,),
    "gpu_instance_remaining_capacity": (0,),
    "inforom_version": (0,),
    "max_clock_info": (1,),
    "max_customer_boost_clock": (1,),
    "memory_affinity": (4, 0),
    "memory_error_counter": (1, 0, 2),
    "mig_device_handle_by_index": (0,),
    "min_max_clock_of_p_state": (0, 0),
    "nvlink_capability": (0, 0),
    "nvlink_remote_device_type": (0,),
    "nvlink_remote_pci_info_v2": (0,),
    "nvlink_state": (0,),
    "nvlink_version": (0,),
    "p2p_status": (DEVICE, 0),
    "retired_pages": (0,),
    "retired_pages_v2": (0,),
    "target_fan_speed": (0,),
    "temperature_threshold": (0,),
    "topology_common_ancestor": (DEVICE,),
    "total_ecc_errors": (1, 0),
    "vgpu_capabilities": (0,),
}
CHANGING_WITH = {
    "clock": (1, 0),
    "clock_info": (1,),
    "conf_compute_gpu_attestation_report": (bytes(range(32)),),
    "fan_speed_rpm": (0,),
    "fan_speed_v2": (0,),
    "field_values": ([1, 82, (165, 1)],),
    "gpu_instances": (0,),
    "nvlink_error_counter": (0, 0),
    "pcie_throughput": (0,),
    "process_utilization": (0,),
    "processes_utilization_info": (0,),
    "running_process_detail_list": (0,),
    "samples": (0, 0),
    "temperature_v": (0,),
    "thermal_settings": (0,),
    "topology_nearest_gpus": (50,),
    "vgpu_process_utilization": (0,),
    "vgpu_processes_utilization_info": (0,),
    "vgpu_utilization": (0,),
}

# By their whole names.
OTHERS = {
    **dict.fromkeys(["device_get_count_v2", "unit_get_count", "get_excluded_device_count", "get_vgpu_version"], ()),
    **dict.fromkeys(["system_get_cuda_driver_version", "system_get_cuda_driver_version_v2"], ()),
    **dict.fromkeys(["system_get_driver_branch", "system_get_driver_version", "system_get_nvml_version"], ()),
    **dict.fromkeys(["system_get_hic_version", "system_get_nvlink_bw_mode", "system_get_conf_compute_state"], ()),
    **dict.fromkeys(["system_get_conf_compute_capabilities", "system_get_conf_compute_gpus_ready_state"], ()),
    **dict.fromkeys(["system_get_conf_compute_settings", "system_get_conf_compute_settings_v2"], ()),
    "system_get_conf_compute_key_rotation_threshold_info": (),
    "get_vgpu_driver_capabilities": (0,),
    "device_is_mig_device_handle": (DEVICE,),
    "device_on_same_board": (DEVICE, DEVICE),
    "device_validate_inforom": (DEVICE,),
    "get_excluded_device_info_by_index": (0,),
    "error_string": (3,),
}

# These follow `unit_get_`, `vgpu_type_get_` and so on. Each 0 is another argument after the unit, type or instance.
UNIT = "devices fan_speed_info led_state psu_info temperature,0 unit_info"
VGPU_TYPE = """
    bar1_info capabilities,0 class device_id fb_reservation frame_rate_limit framebuffer_size gpu_instance_profile_id
    gsp_heap_size license max_instances_per_gpu_instance max_instances_per_vm num_display_heads resolution,0
"""
VGPU_INSTANCE = """
    accounting_mode accounting_pids accounting_stats,0 ecc_mode encoder_capacity encoder_sessions encoder_stats fb_usage
    fbc_sessions fbc_stats frame_rate_limit gpu_instance_id gpu_pci_id license_info_v2 license_status mdev_uuid
    placement_id runtime_state_size type uuid vm_driver_version vm_id
"""
GPU_INSTANCE = """
    active_vgpus compute_instance_possible_placements,0 compute_instance_profile_info_v,0,0
    compute_instance_remaining_capacity,0 compute_instances,0 creatable_vgpus info vgpu_heterogeneous_mode
    vgpu_scheduler_log vgpu_scheduler_log_v2 vgpu_scheduler_state vgpu_scheduler_state_v2
"""


def same(value):
    return value


def shape(value):
    """Of a result that changes from one moment to the next, the types alone."""
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted({str(shape(item)) for item in value})
    return (value[0], *map(shape, value[1:])) if isinstance(value, tuple) else type(value).__name__


def first(find, *arguments):
    """The handle with the lowest index or id, or None. NVML follows handles, so none may be made up."""
    for index in range(16):
        with contextlib.suppress(Exception):
            return find(*arguments, index)
    return None


def of_parts(nvml, device, ask):
    """Units, MIG instances and vGPUs, where there are any. NVML looks vGPU ids up, so 0 stands in for a missing one."""
    vgpu_type = first(lambda index: nvml.device_get_supported_vgpus(device)[index]) or 0
    vgpu = first(lambda index: nvml.device_get_active_vgpus(device)[index]) or 0
    instance = first(nvml.device_get_gpu_instance_by_id, device)
    found = {}
    for prefix, subject, queries, reduce in [
        ("unit", first(nvml.unit_get_handle_by_index), UNIT, shape),
        ("vgpu_type", vgpu_type, VGPU_TYPE, same),
        ("vgpu_instance", vgpu, VGPU_INSTANCE, shape),
        ("gpu_instance", instance, GPU_INSTANCE, shape),
        (
            "compute_instance",
            instance and first(nvml.gpu_instance_get_compute_instance_by_id, instance),
            "info_v2",
            shape,
        ),
        (
            "device",
            first(nvml.device_get_mig_device_handle_by_index, device),
            "device_handle_from_mig_device_handle",
            device.__eq__,
        ),
    ]:
        for query in queries.split() if subject is not None else ():
            name, *more = f"{prefix}_get_{query}".split(",")
            found[name] = ask(name, (subject, *map(int, more)), reduce)
    found["vgpu_type_name"] = ask("vgpu_type_get_name", (vgpu_type,), lambda name: name.rstrip("\0"))
    found["vgpu_type_max_instances"] = ask("vgpu_type_get_max_instances", (device, vgpu_type))
    for name in ("vgpu_type_supported_placements", "vgpu_type_creatable_placements"):
        found[name] = ask(f"device_get_{name}", (device, vgpu_type, 0))
    return found


def of_event_sets(nvml, ask):
    """The sets belong to this process, and nothing is registered in them."""
    events = nvml.event_set_create()
    queries = {"wait_v2": (1,), "wait_v3": (1,), "get_context_count_v1": (), "get_context_info_v1": (0,)}
    queries |= {"get_context_data_v1": (0,), "get_gpu_operational_event_context_legacy_xid_v1": (0,)}
    found = {f"event_set_{name}": ask(f"event_set_{name}", (events, *more), shape) for name, more in queries.items()}
    nvml.event_set_free(events)
    if events := first(lambda _: nvml.system_event_set_create()):
        found["system_event_set_wait"] = ask("system_event_set_wait", (events, 1, 4), shape)
        nvml.system_event_set_free(events)
    return found


def answers():
    from cuda.bindings import nvml

    nvml.init_with_flags(0)
    device = nvml.device_get_handle_by_index_v2(0)

    def ask(name, arguments, reduce=same):
        try:
            return reduce(contents(getattr(nvml, name)(*(device if item is DEVICE else item for item in arguments))))
        except Exception as error:
            return f"raises {type(error).__name__}"

    clocks = nvml.device_get_max_clock_info(device, nvml.ClockType.MEM)
    steady = dict.fromkeys(STEADY, ()) | STEADY_WITH | {"supported_graphics_clocks": (clocks,)}
    changing = dict.fromkeys(CHANGING, ()) | CHANGING_WITH
    found = {name: ask(f"device_get_{name}", (DEVICE, *arguments)) for name, arguments in steady.items()}
    found |= {name: ask(f"device_get_{name}", (DEVICE, *arguments), shape) for name, arguments in changing.items()}
    found |= {name: ask(name, arguments) for name, arguments in OTHERS.items()}
    found["process_name"] = ask("system_get_process_name", (os.getpid(),))
    found["topology_gpu_set"] = ask("system_get_topology_gpu_set", (0,), shape)
    found["cper"] = ask("system_get_cper_v1", (), shape)
    found["perf_metrics"] = ask("device_perf_metrics_get_samples_v1", (device,), shape)
    found["prm_counters"] = ask("device_read_prm_counters_v1", (device, nvml.PRMCounter_v1(1)), shape)
    found |= of_parts(nvml, device, ask) | of_event_sets(nvml, ask)
    found["vgpu_compatibility"] = ask("get_vgpu_compatibility", (nvml.VgpuMetadata(), nvml.VgpuPgpuMetadata()))
    uuid, pci = nvml.device_get_uuid(device), nvml.device_get_pci_info_v3(device)
    found["drain_state"] = ask("device_query_drain_state", (pci,))
    keys = {"uuid": (uuid,), "uuidv": (1, uuid.encode()), "pci_bus_id_v2": (pci.bus_id,), "serial": (found["serial"],)}
    for name, arguments in keys.items():
        found[f"handle_by_{name}"] = ask(f"device_get_handle_by_{name}", arguments, device.__eq__)
    nvml.shutdown()
    return found
