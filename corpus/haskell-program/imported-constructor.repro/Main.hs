{-# LANGUAGE MagicHash #-}
{-# OPTIONS_GHC -fno-break-points #-}
module Main (main) where
import GHC.Exts
import Support
import Library
import Bytecode

main :: IO ()
main = do
  describe "Library" witnessLibrary
  describe "Bytecode" witnessBytecode
  check calm consume2
