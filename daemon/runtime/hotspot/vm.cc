#include "daemon/runtime/hotspot/vm.h"

#include <algorithm>

#include "daemon/runtime/hotspot/thread_name.h"
#include "daemon/runtime/hotspot/vm_tables.h"

namespace profd::runtime::hotspot {
namespace {

constexpr int kOldestVersion = 8;
constexpr int kNewestVersion = 25;
constexpr std::string_view kAdvice = "use a release of OpenJDK 8 to 25";

class VmReader {
 public:
  VmReader(TargetMemory& memory, const Module& module) : memory_(memory), tables_(memory, module) {}

  Result<std::optional<Vm>> Read() {
    // Java 8 has one code heap, and gives the version of HotSpot in place of its own.
    const int major = Int(Need("Abstract_VM_Version::_vm_major_version"));
    Vm vm{.version = Has("CodeCache::_heap") ? major - 17 : major};
    if (major <= 0) return std::nullopt;
    if (vm.version < kOldestVersion || vm.version > kNewestVersion) {
      return Fail("Java {} is not supported; {}", vm.version, kAdvice);
    }
    // The interpreter has its final size before a second thread starts.
    if (const auto threads = tables_.Find("Threads::_number_of_threads"); threads && Int(*threads) < 2)
      return std::nullopt;
    vm.capture = Capture();
    ReadCodeCache(vm.capture);
    vm.blob = Blobs();
    vm.method = Methods();
    vm.call_stub_return = memory_.Word(Need("StubRoutines::_call_stub_return_address"));
    if (!missing_.empty()) return Fail("this build of Java {} does not describe {}; {}", vm.version, missing_, kAdvice);
    if (!Holds(vm.capture.code_cache, vm.call_stub_return)) return std::nullopt;
    constexpr uint64_t kContinuationEntrySize = 56;  // the least, where the tables lack it
    if (vm.version >= 19)
      vm.continuation_entry_size = tables_.Find("ContinuationEntry").value_or(kContinuationEntrySize);
    vm.describes_all_code = Flag("-XX:DebugNonSafepoints");
    vm.thread = Threads(vm);
    return vm;
  }

 private:
  bool Has(std::string_view names) const { return tables_.Find(names).has_value(); }
  uint64_t Need(std::string_view names) {
    const std::optional<uint64_t> value = tables_.Find(names);
    if (!value && missing_.empty()) missing_ = names.substr(0, names.find(' '));
    return value.value_or(0);
  }
  uint16_t Small(std::string_view names) { return static_cast<uint16_t>(Need(names)); }
  int32_t Int(uint64_t address) { return memory_.Value<int32_t>(address).value_or(0); }
  bool Flag(std::string_view name) {
    const std::optional<uint64_t> address = tables_.Find(name);
    return address && memory_.Value<uint8_t>(*address) == 1;
  }

  AbiHotspotLayout Capture() {
    const uint64_t reference_count = Need("Symbol::_refcount Symbol::_*_and_refcount");
    return {.symbol_mask = ~(uint64_t{0xffff} << reference_count % 8 * 8),
            .block_header_size = Small("HeapBlock"),
            .nmethod_size = Small("nmethod"),
            .pool_size = Small("ConstantPool"),
            .blob_name = Small("CodeBlob::_name"),
            .blob_header_size = Small("CodeBlob::_header_size"),
            .blob_frame_size = Small("CodeBlob::_frame_size"),
            .compile_id = Small("nmethod::_compile_id"),
            .const_method = Small("Method::_constMethod"),
            .constants = Small("ConstMethod::_constants"),
            .name_index = Small("ConstMethod::_name_index"),
            .pool_holder = Small("ConstantPool::_pool_holder"),
            .class_name = Small("Klass::_name"),
            .symbol_length = static_cast<uint16_t>(Has("Symbol::_length") ? Need("Symbol::_length")
                                                                          : Need("Symbol::_length_and_refcount") + 2),
            .symbol_body = Small("Symbol::_body")};
  }

  void ReadCodeCache(AbiHotspotLayout& layout) {
    uint64_t heaps = tables_.Find("CodeCache::_heap").value_or(0);
    int count = 1;
    if (heaps == 0) {
      const uint64_t array = memory_.Word(Need("CodeCache::_heaps"));
      count = std::min<int>(Int(array + Need("GrowableArrayBase::_len GenericGrowableArray::_len")), kAbiHotspotHeaps);
      heaps = memory_.Word(array + Need("GrowableArray<int>::_data"));
    }
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (int i = 0; i < count; ++i) {
      const uint64_t heap = memory_.Word(heaps + i * sizeof(uint64_t));
      const uint64_t low = memory_.Word(heap + Need("CodeHeap::_memory") + Need("VirtualSpace::_low_boundary"));
      const uint64_t high = memory_.Word(heap + Need("CodeHeap::_memory") + Need("VirtualSpace::_high_boundary"));
      layout.heaps[i] = {{low, high - low},
                         memory_.Word(heap + Need("CodeHeap::_segmap") + Need("VirtualSpace::_low_boundary"))};
      layout.segment_shift = Int(heap + Need("CodeHeap::_log2_segment_size")) & 31;
      lowest = std::min(lowest, low);
      highest = std::max(highest, high);
    }
    if (lowest < highest) layout.code_cache = {lowest, highest - lowest};
    const uint64_t queue = memory_.Word(Need("AbstractInterpreter::_code"));
    layout.interpreter = {memory_.Word(queue + Need("StubQueue::_stub_buffer")),
                          static_cast<uint32_t>(Int(queue + Need("StubQueue::_buffer_limit")))};
  }

  Place Pointer(std::string_view field) { return {Place::Base::kPointer, Need(field)}; }
  Place Plus(Place base, std::string_view field, uint8_t size = 4) {
    return {base.base_kind, base.base, Need(field), size};
  }
  Place Offset(std::string_view field) { return {Place::Base::kOffset, Need(field)}; }

  BlobLayout Blobs() {
    BlobLayout blob{
        .code = Has("CodeBlob::_code_begin") ? Pointer("CodeBlob::_code_begin") : Offset("CodeBlob::_code_offset"),
        .stubs = Offset("nmethod::_stub_offset"),
        .used = Need("HeapBlock::Header::_used"),
        .frame_complete = Need("CodeBlob::_frame_complete_offset"),
        .method = Need("nmethod::_method CompiledMethod::_method"),
        .original_pc = Need("nmethod::_orig_pc_offset")};
    if (Has("nmethod::_immutable_data")) {  // from 23
      const Place data = Pointer("nmethod::_immutable_data");
      blob.entry = Plus(blob.code, "nmethod::_verified_entry_offset", 2);
      blob.metadata = Has("CodeBlob::_mutable_data")
                          ? Plus(Pointer("CodeBlob::_mutable_data"), "CodeBlob::_relocation_size")
                          : Plus(Offset("CodeBlob::_data_offset"), "nmethod::_metadata_offset", 2);
      blob.pcs = Plus(data, "nmethod::_scopes_pcs_offset");
      blob.pcs_end = blob.scopes = Plus(data, "nmethod::_scopes_data_offset");
      blob.scopes_end = Plus(data, "nmethod::_immutable_data_size");
      return blob;
    }
    blob.entry = Pointer("nmethod::_verified_entry_point");
    blob.metadata = Offset("nmethod::_metadata_offset");
    blob.scopes = Has("nmethod::_scopes_data_offset") ? Offset("nmethod::_scopes_data_offset")
                                                      : Pointer("CompiledMethod::_scopes_data_begin");
    blob.scopes_end = blob.pcs = Offset("nmethod::_scopes_pcs_offset");
    blob.pcs_end = Offset("nmethod::_dependencies_offset");
    return blob;
  }

  MethodLayout Methods() {
    return {.header_size = Need("ConstMethod"),
            .words = Need("ConstMethod::_constMethod_size"),
            .flags = Need("ConstMethod::_flags ConstMethod::_flags._flags"),
            .code_size = Need("ConstMethod::_code_size"),
            .source_file = Need("ConstantPool::_source_file_name_index InstanceKlass::_source_file_name_index"),
            .source_file_in_pool = Has("ConstantPool::_source_file_name_index")};
  }

  std::optional<uint64_t> JavaField(const Vm& vm, uint64_t of_class, std::string_view name) {
    return FindJavaField(memory_, vm,
                         memory_.Word(of_class + Need("InstanceKlass::_fields InstanceKlass::_fieldinfo_stream")),
                         memory_.Word(of_class + Need("InstanceKlass::_constants")), name);
  }

  // Frames do not depend on any of this.
  std::optional<ThreadLayout> Threads(const Vm& vm) {
    const uint64_t string = memory_.Word(Need("*::String_klass_knum*"));
    const std::optional<uint64_t> name = JavaField(vm, memory_.Word(Need("*::Thread_klass_knum*")), "name");
    const std::optional<uint64_t> value = JavaField(vm, string, "value");
    const ThreadLayout layout{
        .stack_base = Need("JavaThread::_stack_base Thread::_stack_base"),
        .stack_size = Need("JavaThread::_stack_size Thread::_stack_size"),
        .object = Need("JavaThread::_threadObj"),
        .name = name.value_or(0),
        .string_class = string,
        .string_value = value.value_or(0),
        .string_coder = JavaField(vm, string, "coder"),
        .objects = {Flag("-XX:UseCompressedOops"), memory_.Word(Need("CompressedOops::_base *::_narrow_oop._base")),
                    Int(Need("CompressedOops::_shift *::_narrow_oop._shift")) & 31U},
        .classes = {Flag("-XX:UseCompressedClassPointers"),
                    memory_.Word(Need("CompressedKlassPointers::_base *::_narrow_klass._base")),
                    Int(Need("CompressedKlassPointers::_shift *::_narrow_klass._shift")) & 31U},
        .compact_headers = Flag("-XX:UseCompactObjectHeaders")};
    return name && value && missing_.empty() ? std::optional(layout) : std::nullopt;
  }

  TargetMemory& memory_;
  VmTables tables_;
  std::string_view missing_;  // the first that was needed
};

}  // namespace

Result<std::optional<Vm>> ReadVm(TargetMemory& memory, const Module& module) { return VmReader(memory, module).Read(); }

}  // namespace profd::runtime::hotspot
