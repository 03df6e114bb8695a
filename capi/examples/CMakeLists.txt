cmake_minimum_required(VERSION 3.16)
project(shapedb_examples C CXX)

find_package(shapedb 0.1 REQUIRED)

add_executable(archive archive.cpp)
target_compile_features(archive PRIVATE cxx_std_17)
target_link_libraries(archive PRIVATE shapedb::shapedb)

add_executable(storage storage.c)
target_link_libraries(storage PRIVATE shapedb::static)
