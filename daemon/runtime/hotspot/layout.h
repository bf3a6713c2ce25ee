/* Where one JVM keeps what is read from it. A new JDK mostly needs a further name in a row. */
#pragma once

#include "vm_tables.h"

/* The member, whether nothing can be walked without it, its size if the tables have none, and its names, newest first.
 */
#define LAYOUT_FIELDS(X) \
    X(major_version, true, 4, "Abstract_VM_Version::_vm_major_version") \
    X(release, false, 8, "Abstract_VM_Version::_s_vm_release") \
    X(flags, false, 8, "JVMFlag::flags", "Flag::flags") \
    X(n_flags, false, 8, "JVMFlag::numFlags", "Flag::numFlags") \
    X(flag_name, false, 8, "JVMFlag::_name", "Flag::_name") \
    X(flag_address, false, 8, "JVMFlag::_addr", "Flag::_addr") \
    X(flag_origin, false, 4, "JVMFlag::_flags", "Flag::_flags") \
    X(perf_data, false, 8, "PerfMemory::_start") \
    X(perf_data_top, false, 8, "PerfMemory::_top") \
    X(java_heap, false, 8, "Universe::_collectedHeap") \
    X(n_collections, false, 4, "CollectedHeap::_total_collections") \
    X(thread_allocated, false, 8, "Thread::_allocated_bytes") \
    X(call_stub_return, true, 8, "StubRoutines::_call_stub_return_address") \
    X(interpreter, true, 8, "AbstractInterpreter::_code") \
    X(queue_buffer, true, 8, "StubQueue::_stub_buffer") \
    X(queue_end, true, 4, "StubQueue::_queue_end") \
    X(codelet_size, true, 4, "InterpreterCodelet::_size") \
    X(codelet_description, true, 8, "InterpreterCodelet::_description") \
    X(only_heap, false, 8, "CodeCache::_heap") \
    X(heaps, true, 8, "CodeCache::_heaps", "CodeCache::_heap") \
    X(array_length, true, 4, "GrowableArrayBase::_len", "GenericGrowableArray::_len") \
    X(array_data, true, 8, "GrowableArray<int>::_data") \
    X(heap_memory, true, 8, "CodeHeap::_memory") \
    X(heap_segment_map, true, 8, "CodeHeap::_segmap") \
    X(heap_segment_bits, true, 4, "CodeHeap::_log2_segment_size") \
    X(space_start, true, 8, "VirtualSpace::_low") \
    X(space_end, true, 8, "VirtualSpace::_high") \
    X(space_limit, true, 8, "VirtualSpace::_high_boundary") \
    X(block_length, true, 8, "HeapBlock::Header::_length") \
    X(block_used, true, 1, "HeapBlock::Header::_used") \
    X(blob_name, true, 8, "CodeBlob::_name") \
    X(blob_size, true, 4, "CodeBlob::_size") \
    X(blob_code, true, 4, "CodeBlob::_code_begin", "CodeBlob::_code_offset") \
    X(blob_frame_complete, true, 4, "CodeBlob::_frame_complete_offset") \
    X(blob_frame_words, true, 4, "CodeBlob::_frame_size") \
    X(blob_oop_maps, true, 8, "CodeBlob::_oop_maps") \
    X(blob_mutable_data, false, 8, "CodeBlob::_mutable_data") \
    X(n_oop_maps, true, 4, "ImmutableOopMapSet::_count", "OopMapSet::_om_count") \
    X(nmethod_method, true, 8, "nmethod::_method", "CompiledMethod::_method") \
    X(nmethod_id, true, 4, "nmethod::_compile_id") \
    X(nmethod_level, true, 1, "nmethod::_comp_level") \
    X(nmethod_state, true, 1, "nmethod::_state") \
    X(nmethod_entry_bci, true, 4, "nmethod::_entry_bci") \
    X(nmethod_entry, true, 8, "nmethod::_verified_entry_point", "nmethod::_verified_entry_offset") \
    X(nmethod_stubs, true, 4, "nmethod::_stub_offset") \
    X(nmethod_deopt, true, 4, "nmethod::_deopt_handler_entry_offset", "nmethod::_deopt_handler_offset", \
      "CompiledMethod::_deopt_handler_begin", "nmethod::_deoptimize_offset") \
    X(nmethod_deopt_mh, false, 4, "nmethod::_deopt_mh_handler_offset", "CompiledMethod::_deopt_mh_handler_begin", \
      "nmethod::_deoptimize_mh_offset") \
    X(nmethod_original_pc, true, 4, "nmethod::_orig_pc_offset") \
    X(nmethod_immutable_data, false, 8, "nmethod::_immutable_data") \
    X(nmethod_records, true, 4, "nmethod::_scopes_pcs_offset") \
    X(nmethod_records_end, true, 4, "nmethod::_dependencies_offset", "nmethod::_scopes_data_offset") \
    X(nmethod_scopes, true, 4, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset") \
    X(nmethod_metadata, true, 4, "nmethod::_metadata_offset", "CodeBlob::_relocation_size") \
    X(record_pc, true, 4, "PcDesc::_pc_offset") \
    X(record_scope, true, 4, "PcDesc::_scope_decode_offset") \
    X(method_const, true, 8, "Method::_constMethod") \
    X(const_pool, true, 8, "ConstMethod::_constants") \
    X(const_flags, true, 2, "ConstMethod::_flags._flags", "ConstMethod::_flags") \
    X(const_code_size, true, 2, "ConstMethod::_code_size") \
    X(const_name, true, 2, "ConstMethod::_name_index") \
    X(const_signature, true, 2, "ConstMethod::_signature_index") \
    X(pool_holder, true, 8, "ConstantPool::_pool_holder") \
    X(pool_source_file, false, 2, "ConstantPool::_source_file_name_index") \
    X(class_source_file, false, 2, "InstanceKlass::_source_file_name_index") \
    X(class_name, true, 8, "Klass::_name") \
    X(class_loader, false, 8, "Klass::_class_loader_data", "InstanceKlass::_class_loader_data") \
    X(class_super, false, 8, "Klass::_super") \
    X(class_pool, false, 8, "InstanceKlass::_constants") \
    X(class_field_stream, false, 8, "InstanceKlass::_fieldinfo_stream") \
    X(class_fields, false, 8, "InstanceKlass::_fields") \
    X(class_n_fields, false, 2, "InstanceKlass::_java_fields_count") \
    X(narrow_base, false, 8, "CompressedOops::_base", "CompressedOops::_narrow_oop._base", \
      "Universe::_narrow_oop._base") \
    X(narrow_shift, false, 4, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift", \
      "Universe::_narrow_oop._shift") \
    X(narrow_class_base, false, 8, "CompressedKlassPointers::_base", "CompressedKlassPointers::_narrow_klass._base", \
      "Universe::_narrow_klass._base") \
    X(narrow_class_shift, false, 4, "CompressedKlassPointers::_shift", \
      "CompressedKlassPointers::_narrow_klass._shift", "Universe::_narrow_klass._shift") \
    X(thread_list, false, 8, "Threads::_thread_list", "ThreadsSMRSupport::_java_thread_list") \
    X(n_threads, false, 4, "Threads::_number_of_threads") \
    X(list_length, false, 4, "ThreadsList::_length") \
    X(list_threads, false, 8, "ThreadsList::_threads") \
    X(thread_next, false, 8, "JavaThread::_next") \
    X(thread_system, false, 8, "Thread::_osthread", "JavaThread::_osthread") \
    X(thread_id, false, 4, "OSThread::_thread_id") \
    X(thread_object, false, 8, "JavaThread::_threadObj") \
    X(thread_mounted, false, 8, "JavaThread::_vthread") \
    X(thread_pending, false, 8, "JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor") \
    X(thread_waiting, false, 8, "JavaThread::_current_waiting_monitor", "Thread::_current_waiting_monitor") \
    X(thread_stack_top, false, 8, "Thread::_stack_base", "JavaThread::_stack_base") \
    X(thread_stack_bytes, false, 8, "Thread::_stack_size", "JavaThread::_stack_size") \
    X(thread_owner_id, false, 8, "JavaThread::_monitor_owner_id") \
    X(thread_lock_stack, false, 8, "JavaThread::_lock_stack") \
    X(lock_stack_top, false, 4, "LockStack::_top") \
    X(lock_stack_base, false, 8, "LockStack::_base[0]") \
    X(monitor_object, false, 8, "ObjectMonitor::_object") \
    X(monitor_owner, false, 8, "ObjectMonitor::_owner") \
    X(monitor_stack_locker, false, 8, "ObjectMonitor::_stack_locker") \
    X(symbol_length, true, 2, "Symbol::_length") \
    X(symbol_body, true, 1, "Symbol::_body")

#define LAYOUT_SIZES(X) \
    X(block_bytes, "HeapBlock") \
    X(nmethod_bytes, "nmethod") \
    X(record_bytes, "PcDesc") \
    X(const_bytes, "ConstMethod") \
    X(pool_bytes, "ConstantPool") \
    X(flag_bytes, "JVMFlag", "Flag")

enum {
    MAX_STRUCTURE_BYTES = 448
};

typedef struct {
#define X(member, ...) Field member;
    LAYOUT_FIELDS(X)
#undef X
#define X(member, ...) size_t member;
    LAYOUT_SIZES(X)
#undef X
    Range variables;
} Layout;

/* Returns the name of something that it needs and the tables lack, or NULL. */
const char *layout_fill(Layout *layout, const VmTables *tables);
