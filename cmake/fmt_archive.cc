// The functions of fmt's shared library, for a portable build to hold. Debian has no archive of them, and with
// FMT_HEADER_ONLY every folder would spend three seconds on compiling its own.
#include <fmt/format-inl.h>

namespace fmt::detail {

template locale_ref::locale_ref(const std::locale&);
template std::locale locale_ref::get<std::locale>() const;
template void vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
template char decimal_point_impl<char>(locale_ref);
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;

}  // namespace fmt::detail
