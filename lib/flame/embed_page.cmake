# Joins the files of page/ into one HTML document, and writes it into the header page_assets.h.

# The Content-Security-Policy source that allows exactly this inline text. CMake has no base64 of its own.
function(profd_policy_hash result text)
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING ${hex}00 ${at} 3 bits)
    foreach(index "0x${bits} / 64" "0x${bits} % 64")
      math(EXPR index ${index})
      string(SUBSTRING ${alphabet} ${index} 1 letter)
      string(APPEND base64 ${letter})
    endforeach()
  endforeach()
  string(SUBSTRING ${base64} 0 43 base64)
  set(${result} "'sha256-${base64}='" PARENT_SCOPE)
endfunction()

file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

# The modules become one, so their top-level names must differ. Only main.js does anything on loading: it goes last.
set(modules ${page_files})
list(FILTER modules INCLUDE REGEX "\\.js$")
list(FILTER modules EXCLUDE REGEX "/(main|svg_zoom)\\.js$")
set(script "")
foreach(module ${modules} page/main.js)
  file(READ ${module} text)
  string(REGEX REPLACE "\nimport [^\n]*" "" text "\n${text}")
  string(APPEND script "${text}")
endforeach()

file(READ page/page.css style)
file(READ page/page.html html)
file(READ page/svg_zoom.js svg_script)
string(REPLACE [[<link rel="stylesheet" href="page.css">]] "<style>${style}</style>" html "${html}")
string(REPLACE [[ src="main.js">]] ">${script}" html "${html}")
profd_policy_hash(script_hash "${script}")
profd_policy_hash(style_hash "${style}")

file(CONFIGURE OUTPUT embedded/page_assets.h @ONLY CONTENT [[
#pragma once

#include <string_view>

namespace profd {

inline constexpr std::string_view kPageSources = "script-src @script_hash@; style-src @style_hash@";
inline constexpr std::string_view kPageHtml = R"embedded(@html@)embedded";
inline constexpr std::string_view kSvgScript = R"embedded(@svg_script@)embedded";

}  // namespace profd
]])
