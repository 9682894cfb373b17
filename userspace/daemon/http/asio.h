// The Asio types that the server and the client share. Only this folder's sources include it.
#pragma once

#include <utility>  // Boost 1.74 uses std::exchange without it
//
#include <boost/asio/basic_stream_socket.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>

#include "base/clock.h"

namespace heaptap {

namespace asio = boost::asio;

using IoError = boost::system::error_code;
/// TCP or Unix.
using StreamSocket = asio::basic_stream_socket<asio::generic::stream_protocol, asio::io_context::executor_type>;
using IoTimer =
    asio::basic_waitable_timer<Instant::clock, asio::wait_traits<Instant::clock>, asio::io_context::executor_type>;

}  // namespace heaptap
