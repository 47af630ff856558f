#include "profd/format/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <boost/endian/conversion.hpp>
#include <memory>
#include <new>

#include "profd/base/file.h"

namespace profd {
namespace {

constexpr int kGzipWindowBits = 16 + MAX_WBITS;
constexpr int kCompressionLevel = 3;  // the daemon compresses every answer, so speed comes first
constexpr int kMemoryLevel = 8;

// Passes the data of all the members to `take`, and gives its size.
template <typename Take>
Result<size_t> Inflate(std::string_view bytes, size_t limit, Take take) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()), .avail_in = static_cast<uInt>(bytes.size())};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  std::array<char, 64 * kKiB> chunk;
  size_t size = 0;
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) return Fail("the gzip data is cut short: copy or record the file again");
    if (status != Z_OK && status != Z_STREAM_END) return Fail("the gzip data is damaged: copy or record it again");
    const std::string_view data(chunk.data(), chunk.size() - stream.avail_out);
    size += data.size();
    if (size > limit) return Fail("the gzip data expands to more than the limit of {} MiB", limit / kMiB);
    take(data);
    if (status != Z_STREAM_END) continue;
    if (stream.avail_in == 0) return size;
    inflateReset(&stream);
  }
}

}  // namespace

bool IsGzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

std::string Gzip(std::string_view bytes) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()), .avail_in = static_cast<uInt>(bytes.size())};
  if (deflateInit2(&stream, kCompressionLevel, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> cleanup(&stream, deflateEnd);
  std::array<char, 64 * kKiB> chunk;
  std::string compressed;
  for (int status = Z_OK; status == Z_OK;) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    status = deflate(&stream, Z_FINISH);
    compressed.append(chunk.data(), chunk.size() - stream.avail_out);
  }
  return compressed;
}

Result<std::string> Gunzip(std::string_view bytes, size_t limit) {
  // The last member says how large it is. Where that is not the whole, or is far-fetched, the data is measured first.
  constexpr size_t kUsualMostRatio = 32;
  const size_t said =
      bytes.size() < 4 ? 0 : boost::endian::load_little_u32(reinterpret_cast<const Bytef*>(bytes.end() - 4));
  std::string expanded;
  const auto append = [&](std::string_view data) { expanded += data; };
  if (said <= std::min(limit, kUsualMostRatio * bytes.size())) {
    expanded.reserve(said);
    if (Inflate(bytes, said, append)) return expanded;
    expanded.clear();
  }
  const auto size = Inflate(bytes, limit, [](std::string_view) {});
  PROFD_TRY(size);
  expanded.reserve(*size);
  PROFD_TRY(Inflate(bytes, limit, append));
  return expanded;
}

}  // namespace profd
