{-# LANGUAGE MagicHash #-}
{-# OPTIONS_GHC -fno-break-points #-}
module Main (main) where
import GHC.Exts
import Support
import Bytecode

main :: IO ()
main = do
  describe "Bytecode" witnessBytecode
  check chunkBoundary (consume3 produce1)
