"""What `nvml` does that the comparison cannot show: refusals, retries, lifetimes, and the reference's faults."""

import copy
import ctypes
import gc
import locale
import pickle
import struct

import fake
import pytest
from compare.nvml import contents, members
from compare.nvml_device import INSUFFICIENT_SIZE, TEXT, Device
from cuda.bindings import nvml
from support import python

from generator.parse.ctype import Named


@pytest.fixture
def library():
    return fake.load("nvml")


@pytest.fixture
def device(library):
    with library.answering(answers := Device()):
        yield answers


def test_importing_loads_neither_numpy_nor_the_library():
    python("""
        import sys
        from cuda.bindings import nvml
        assert "numpy" not in sys.modules and "libnvidia-ml" not in open("/proc/self/maps").read()
    """)


def test_each_status_has_its_exception(library):
    for status in nvml.Return:
        if status:
            with pytest.raises(nvml.NvmlError) as raised:
                nvml.check_status(status)
            assert raised.value.status == status
            assert type(raised.value) is not nvml.NvmlError
            assert type(pickle.loads(pickle.dumps(raised.value))) is type(raised.value)
    assert nvml.check_status(0) == nvml.check_status_size(INSUFFICIENT_SIZE) == 0
    with pytest.raises(nvml.TimeoutError):
        nvml.check_status_size(10)


def test_a_status_from_a_newer_library_raises_the_base_class(library):
    with library.answering(Device(status=12345)), pytest.raises(nvml.NvmlError, match="device_get_index") as raised:
        nvml.device_get_index(1)
    assert (type(raised.value), raised.value.status) == (nvml.NvmlError, 12345)


def test_text_that_is_not_utf8_survives(library):
    with library.answering(lambda call: ctypes.memmove(call["name"], b"caf\xe9\0", 5) and None):
        assert nvml.system_get_process_name(1).encode(errors="surrogateescape") == b"caf\xe9"


def test_a_string_without_its_nul_ends_with_its_buffer(library):
    with library.answering(lambda call: ctypes.memset(call["name"], ord("x"), call["length"]) and None):
        assert nvml.device_get_name(1) == "x" * 96


@pytest.mark.parametrize("function", [nvml.system_get_process_name, nvml.device_get_compute_running_processes_v3])
def test_process_names_are_handled_in_the_c_locale(library, function):
    seen, earlier = [], locale.setlocale(locale.LC_CTYPE)
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
    try:
        with library.answering(lambda call: seen.append(locale.nl_langinfo(locale.CODESET))):
            function(1)
        assert "UTF-8" not in seen
        assert len(seen) == 1
        assert locale.nl_langinfo(locale.CODESET) == "UTF-8"
    finally:
        locale.setlocale(locale.LC_CTYPE, earlier)


def test_a_list_that_shrinks_between_calls_has_no_stale_items(library):
    with library.answering(Device(items=5, growth=-2)):
        assert nvml.device_get_supported_memory_clocks(1).tolist() == [2, 7, 12]
    with library.answering(Device(items=5, growth=-2)):
        assert len(nvml.device_get_running_process_detail_list(1, 0).proc_array) == 3


def test_a_list_that_never_fits_raises(library):
    def outgrow(call):
        if call.name != "nvmlErrorString":
            call.write("count", call.numbers("count")[0] + 1)
            return INSUFFICIENT_SIZE

    with library.answering(outgrow), pytest.raises(nvml.InsufficientSizeError):
        nvml.device_get_accounting_pids(1)


def test_a_list_inside_a_result_outlives_the_call_and_the_struct(device):
    processes = nvml.device_get_running_process_detail_list(1, 0).proc_array
    ids = nvml.gpu_instance_get_vgpu_type_creatable_placements(1, 2).placement_ids
    nvml.device_get_vgpu_processes_utilization_info(1, 0)
    gc.collect()
    assert processes.pid.tolist() == ids.tolist() == [3, 8, 13]


def test_instances_and_cliques_come_out_whole(device):
    assert nvml.device_get_gpu_instances(1, 0).tolist() == [1, 6, 11]
    assert nvml.gpu_instance_get_compute_instances(1, 0).tolist() == [1, 6, 11]
    cliques = nvml.device_get_gpu_fabric_info_v4(1).cliques
    assert (cliques.id, [clique.id for clique in cliques], cliques["id"].tolist()) == (4, [4, 9, 14], [4, 9, 14])
    assert nvml.vgpu_type_get_name(1) == TEXT.decode()


def test_a_count_beyond_its_array_is_cut_to_the_array():
    status = nvml.ClkMonStatus.from_buffer(b"\xff" * memoryview(nvml.ClkMonStatus()).nbytes)
    assert len(status.clk_mon_list) == 32


def test_new_structs_have_their_version(device):
    nvml.device_set_clock_offsets(1, nvml.ClockOffset_v1(clock_offset_m_hz=-5))
    nvml.device_set_nvlink_bw_mode(1, nvml.NvlinkSetBwMode_v1.from_buffer(bytes(12)))
    assert device.seen[0][1]["info"]["version"] == 1 << 24 | 24
    assert device.seen[1][1]["setBwMode"]["version"] == 1 << 24 | 12


def test_nested_members_of_an_array_are_live_columns():
    fields = nvml.FieldValue(2)
    fields[1].value.ui_val[0] = 7
    fields[0].value = nvml.Value(ui_val=5)
    assert fields.value.ui_val.tolist() == [5, 7]
    assert nvml.FieldValue(0).value.shape == (0,)
    rails = nvml.CoreRailMetrics(3)
    rails.rails[2, 1].freqk_hz = 9
    assert rails[2].rails.freqk_hz.tolist() == [[0, 9]]
    entry = nvml.HwbcEntry(firmware_version="ab")
    assert entry.firmware_version.shape == (1, 32)
    assert entry.firmware_version[0, :3].tolist() == [97, 98, 0]


def test_field_values_are_filled_in_place_and_none_need_no_call(device):
    fields = nvml.FieldValue(2)
    assert nvml.device_get_field_values(1, fields) is fields
    assert fields.field_id.tolist() == [1, 6]
    assert len(nvml.device_get_field_values(1, [])) == 0
    assert len(device.seen) == 1


def test_a_field_that_nvml_skips_is_no_success(library):
    with library.answering():
        fields = nvml.device_get_field_values(1, [5, (6, 7)])
    assert (fields.field_id.tolist(), fields.scope_id.tolist()) == ([5, 6], [0, 7])
    assert fields.nvml_return.tolist() == [nvml.Return.ERROR_UNKNOWN] * 2


def test_a_binary_uuid_has_sixteen_bytes(device):
    nvml.device_get_handle_by_uuidv(nvml.UUIDType.BINARY, bytes(range(1, 17)))
    assert device.seen[0][1]["uuid"]["value"] == bytes(range(1, 17))


def test_metadata_keeps_its_opaque_data(library):
    start, opaque = nvml.vgpu_metadata_dtype.fields["opaque_data"][1], bytes(range(256)) * 2

    def answer(call):
        if call.name == "nvmlGetVgpuCompatibility":
            return 0 if ctypes.string_at(call["vgpuMetadata"] + start, len(opaque)) == opaque else 2
        if call.name == "nvmlVgpuInstanceGetMetadata":
            (room,) = call.numbers("bufferSize")
            call.write("bufferSize", start + len(opaque))
            if room < start + len(opaque):
                return INSUFFICIENT_SIZE
            ctypes.memmove(call["vgpuMetadata"] + start - 4, struct.pack("I", len(opaque)) + opaque, 4 + len(opaque))

    with library.answering(answer):
        metadata = nvml.vgpu_instance_get_metadata(1)
        assert metadata.opaque_data_size == len(opaque)
        nvml.get_vgpu_compatibility(metadata, nvml.device_get_vgpu_metadata(1))
        with pytest.raises(ValueError, match=r"vgpu_metadata.*at least"):
            nvml.get_vgpu_compatibility(copy.copy(metadata), nvml.VgpuPgpuMetadata())


def read_only(cls):
    made = cls()
    return cls.from_ptr(made.ptr, readonly=True, owner=made)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "parameter"),
    [
        ("device_get_index", ("1",), TypeError, "device"),
        ("device_get_handle_by_index_v2", (-1,), OverflowError, "index"),
        ("device_get_handle_by_uuid", ("GPU\0-1",), ValueError, "uuid"),
        ("device_get_handle_by_uuidv", (1, "short"), ValueError, "uuid"),
        ("device_get_handle_by_uuidv", (2, 1 << 20), TypeError, "uuid"),
        ("device_get_handle_by_uuidv", (0, bytes(16)), ValueError, "uuid"),
        ("device_get_fan_speed_rpm", (1, 1 << 32), OverflowError, "fan"),
        ("device_set_power_management_limit_v2", (1, 256, 1), OverflowError, "power_scope"),
        ("device_set_hostname_v1", (1, "h" * 64), ValueError, "hostname"),
        ("device_get_conf_compute_gpu_attestation_report", (1, bytes(33)), ValueError, "nonce"),
        ("device_read_write_prm_v1", (1, bytes(497)), ValueError, "in_data"),
        ("device_read_write_prm_v1", (1, 1 << 20), TypeError, "in_data"),
        ("device_get_cpu_affinity", (1, (1 << 32) - 1), ValueError, "cpu_set"),
        ("system_event_set_wait", (1, 0, (1 << 32) - 1), ValueError, "data_"),
        ("device_get_field_values", (1, [(1, 2, 3)]), ValueError, "values"),
        ("device_get_field_values", (1, [1 << 32]), OverflowError, "values"),
        ("device_get_field_values", (1, 5), TypeError, "values"),
        ("device_get_field_values", (1, nvml.Sample(2)), TypeError, "values"),
        ("device_get_field_values", (1, read_only(nvml.FieldValue)), ValueError, "values"),
        ("device_read_prm_counters_v1", (1, read_only(nvml.PRMCounter_v1)), ValueError, "counters"),
        ("device_set_clock_offsets", (1, nvml.Utilization()), TypeError, "info"),
        ("device_create_gpu_instance_with_placement", (1, 0, nvml.GpuInstancePlacement(0)), ValueError, "placement"),
    ],
)
def test_bad_input_is_refused_before_the_call(device, name, arguments, error, parameter):
    with pytest.raises(error, match=f"{name}.*'{parameter}'"):
        getattr(nvml, name)(*arguments)
    assert device.seen == []


def test_cuda_core_reads_a_device_through_it():
    code = """
        import fake
        from compare.nvml_device import Device
        with fake.load("nvml").answering(Device()):
            from cuda.core import system
            device = system.Device(index=0)
            print(device.name, device.uuid, device.memory_info.total, device.pci_info.bus_id, device.utilization.gpu)
            print(device.cuda_compute_capability, device.supported_pstates, device.get_cpu_affinity())
            print([item.pid for item in device.compute_running_processes], system.get_process_name(1))
            print([(item.field_id, item.timestamp) for item in device.get_field_values([1, 2])])
            print(device.temperature.get_thermal_settings("all")[1].current_temp)
            print(device.dynamic_pstates_info[1].percentage)
    """
    assert python(code).stdout == python(code, "reference").stdout != ""


def test_every_member_takes_back_what_it_reads_as():
    device = Device()
    for name, cls in vars(nvml).items():
        if hasattr(cls, "from_buffer") and f"nvml{name}_t" in device.header.typedefs:
            source, target = cls(), cls()
            device.fill_struct(device.members(Named(f"nvml{name}_t"), source.ptr), 1)
            for member in members(cls):
                setattr(target, member, getattr(source, member))
                assert contents(getattr(target, member)) == contents(getattr(source, member)), (name, member)


def test_a_new_struct_shares_nothing_with_a_dropped_one():
    view = nvml.ExcludedDeviceInfo(uuid="old", pci_info=nvml.PciInfo(bus=7)).pci_info
    nvml.Memory_v2.from_ptr((kept := nvml.Memory_v2(total=5, version=1)).ptr, readonly=True)
    assert (nvml.ExcludedDeviceInfo().uuid, view.bus, kept.total) == ("", 7, 5)
    assert bytes(nvml.Memory_v2(used=0)) == bytes(40)
