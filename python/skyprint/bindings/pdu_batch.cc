// SPDX-License-Identifier: GPL-3.0-or-later
//
// Python's own PMT calls cost several microseconds a key. This moves whole batches across.
#include "bindings.h"

#include "runtime/metadata.h"

#include <gnuradio/basic_block.h>

#include <unordered_map>

namespace {

using namespace gr::skyprint;

bool is_among(const pmt::pmt_t& key, const std::vector<pmt::pmt_t>& set)
{
    return std::find(set.begin(), set.end(), key) != set.end();
}

//! Symbols are never freed, so each is made into a Python string once. The GIL guards the table.
py::object text_of_symbol(const pmt::pmt_t& symbol)
{
    static auto& texts = *new std::unordered_map<const pmt::pmt_base*, py::object>;
    py::object& text = texts[symbol.get()];
    if (!text)
        text = py::reinterpret_steal<py::object>(
            PyUnicode_InternFromString(pmt::symbol_to_string(symbol).c_str()));
    if (!text)
        throw py::error_already_set();
    return text;
}

py::object to_python(const pmt::pmt_t& value)
{
    size_t length = 0;
    if (value->is_real())
        return py::float_(pmt::to_double(value));
    if (value->is_symbol())
        return text_of_symbol(value);
    if (value->is_u8vector()) {
        const auto* text = static_cast<const char*>(pmt::uniform_vector_elements(value, length));
        return py::reinterpret_steal<py::object>(PyUnicode_DecodeUTF8(text, length, "replace"));
    }
    if (value->is_null())
        return py::none();
    if (value->is_bool())
        return py::bool_(pmt::to_bool(value));
    if (value->is_integer())
        return py::int_(pmt::to_long(value));
    if (value->is_uint64())
        return py::int_(pmt::to_uint64(value));
    if (value->is_f32vector()) {
        const float* values = pmt::f32vector_elements(value, length);
        return py::array_t<float>(length, values);
    }
    if (value->is_c32vector()) {
        const gr_complex* values = pmt::c32vector_elements(value, length);
        return py::array_t<gr_complex>(length, values);
    }
    if (value->is_tuple() || value->is_vector()) {
        py::list items;
        for (size_t i = 0; i < pmt::length(value); ++i)
            items.append(to_python(value->is_tuple() ? pmt::tuple_ref(value, i)
                                                     : pmt::vector_ref(value, i)));
        return std::move(items);
    }
    return py::str(pmt::write_string(value));
}

pmt::pmt_t to_pmt(const pmt::pmt_t& key, py::handle value)
{
    if (value.is_none())
        return pmt::PMT_NIL;
    if (py::isinstance<py::float_>(value))
        return pmt::from_double(value.cast<double>());
    if (py::isinstance<py::bool_>(value))
        return pmt::from_bool(value.cast<bool>());
    if (py::isinstance<py::int_>(value))
        return pmt::from_long(value.cast<long>());
    if (py::isinstance<py::str>(value)) {
        const auto text = value.cast<std::string>();
        return is_among(key, keys::with_symbol_values) ? pmt::intern(text) : text_value(text);
    }
    if (key == keys::rx_time) {
        const auto [seconds, fraction] = value.cast<std::pair<uint64_t, double>>();
        return pmt::make_tuple(pmt::from_uint64(seconds), pmt::from_double(fraction));
    }
    if (py::isinstance<py::list>(value)) {
        const pmt::pmt_t items = pmt::make_vector(py::len(value), pmt::PMT_NIL);
        size_t index = 0;
        for (py::handle item : value)
            pmt::vector_set(items, index++, to_pmt(key, item));
        return items;
    }
    const auto values = value.cast<dense_array<float>>();
    return pmt::init_f32vector(values.size(), values.data());
}

//! A PDU whose dictionary has been walked once, since each step along one is costly.
class indexed_pdu
{
public:
    explicit indexed_pdu(const pmt::pmt_t& pdu) : d_pdu(pdu)
    {
        if (!pmt::is_pdu(pdu))
            throw py::type_error(
                "a message must be a PDU, a pair of a dictionary and a vector, not " +
                pmt::write_string(pdu).substr(0, 80));
        d_newest_first.reserve(32);
        for (pmt::pmt_t rest = pmt::car(pdu); rest->is_pair(); rest = pmt::cdr(rest)) {
            const pmt::pmt_t entry = pmt::car(rest);
            d_newest_first.emplace_back(pmt::car(entry), pmt::cdr(entry));
        }
    }

    pmt::pmt_t samples() const { return pmt::cdr(d_pdu); }

    py::object value(const pmt::pmt_t& key) const
    {
        const pmt::pmt_t* found = find(key);
        return found ? to_python(*found) : py::none();
    }

    py::dict record() const
    {
        py::dict entries;
        for (auto entry = d_newest_first.rbegin(); entry != d_newest_first.rend(); ++entry)
            if (!is_among(entry->first, keys::pmt_only))
                entries[to_python(entry->first)] = to_python(entry->second);
        return entries;
    }

    pmt::pmt_t extended(const py::dict& entries) const
    {
        pmt::pmt_t dict = pmt::car(d_pdu);
        for (const auto& [name, entry] : entries) {
            const pmt::pmt_t key = pmt::intern(name.cast<std::string>()),
                             value = to_pmt(key, entry);
            dict =
                find(key) ? pmt::dict_add(dict, key, value) : metadata(dict).add(key, value).dict();
        }
        return entries.empty() ? d_pdu : pmt::cons(dict, samples());
    }

private:
    const pmt::pmt_t* find(const pmt::pmt_t& key) const
    {
        for (const auto& [name, value] : d_newest_first)
            if (name == key)
                return &value;
        return nullptr;
    }

    pmt::pmt_t d_pdu;
    std::vector<std::pair<pmt::pmt_t, pmt::pmt_t>> d_newest_first;
};

//! The PDUs that were waiting at a port.
class pdu_batch
{
public:
    pdu_batch(const pmt::pmt_t& first, gr::basic_block& block, const pmt::pmt_t& port, size_t most)
    {
        for (pmt::pmt_t next = first; next;
             next = size() < most ? block.delete_head_nowait(port) : nullptr)
            d_pdus.emplace_back(next);
    }

    size_t size() const { return d_pdus.size(); }

    py::list column(const std::string& name) const
    {
        const pmt::pmt_t key = pmt::intern(name);
        py::list values;
        for (const indexed_pdu& pdu : d_pdus)
            values.append(pdu.value(key));
        return values;
    }

    py::list records() const
    {
        py::list all;
        for (const indexed_pdu& pdu : d_pdus)
            all.append(pdu.record());
        return all;
    }

    py::object value(size_t index, const std::string& name) const
    {
        return d_pdus.at(index).value(pmt::intern(name));
    }
    bool holds_audio(size_t index) const { return pmt::is_f32vector(d_pdus.at(index).samples()); }
    py::object samples(size_t index) const { return to_python(d_pdus.at(index).samples()); }
    pmt::pmt_t extended(size_t index, const py::dict& entries) const
    {
        return d_pdus.at(index).extended(entries);
    }

private:
    std::vector<indexed_pdu> d_pdus;
};

} // namespace

void bind_pdu_batch(py::module_& module)
{
    py::class_<pdu_batch>(module, "PduBatch")
        .def(py::init<const pmt::pmt_t&, gr::basic_block&, const pmt::pmt_t&, size_t>())
        .def("__len__", &pdu_batch::size)
        .def("column", &pdu_batch::column)
        .def("records", &pdu_batch::records)
        .def("value", &pdu_batch::value)
        .def("holds_audio", &pdu_batch::holds_audio)
        .def("samples", &pdu_batch::samples)
        .def("extended", &pdu_batch::extended);
    module.def("make_pdu", [](const py::dict& entries) {
        return indexed_pdu(pmt::cons(pmt::make_dict(), pmt::make_u8vector(0, 0))).extended(entries);
    });
}
