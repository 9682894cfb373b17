#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::hotspot {

RuntimeDescription describe(const LoadedRuntime& runtime);
std::vector<SourceFrame> name(const RuntimeDescription& description, MemoryReader& memory, std::uint64_t frame);

constexpr Runtime kRuntime{
    .mark = "gHotSpotVMStructs",
    .describe = describe,
    .name = name,
    .note_if_unreadable =
        "Its JVM's tables could not be read. For Java frames, start it with -XX:+PreserveFramePointer, and run "
        "`jcmd PID Compiler.perfmap` while it is traced."};

/// The indexes of RuntimeDescription::fields. Those that only some versions have are -1 in the others.
enum Field : std::uint8_t {
    kMajorVersion,
    kBlobHeaderSize,
    kNmethodBytes,
    kMethod,
    kConstants,
    kConstMethodSize,
    kConstMethodFlags,
    kCodeSize,
    kNameIndex,
    kPoolBytes,
    kPoolHolder,
    kSourceFileIndex,
    kClassName,
    kSymbolLength,
    kSymbolBody,
    kPcDescBytes,
    kScopesPcsOffset,
    kFirstOptional,
    kCodeBegin = kFirstOptional,  // up to 22
    kScopesDataBegin,
    kDependenciesOffset,
    kCodeOffset,  // from 23
    kImmutableData,
    kScopesDataOffset,
    kDataOffset,
    kMetadataOffset,  // up to 24
    kMutableData,     // from 25
    kRelocationSize,
    kFields,
};

}  // namespace heaptap::hotspot
